"""A label file that cannot be read at all."""


class UnreadableFile(Exception):
    """The message gives the cause and the remedy."""
