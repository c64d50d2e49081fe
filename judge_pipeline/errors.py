"""Failures that users can act on. The command line prints them without a traceback."""


class PipelineError(Exception):
    """The run could not finish. The message gives the cause and the remedy."""

    exit_code = 1


class InputError(PipelineError):
    """A file, setting or argument is wrong."""

    exit_code = 2


def causes(error: BaseException | None) -> list[BaseException]:
    """The error and those that led to it. Dagster raises an error again from its wrapper, which makes a circle."""
    chain: list[BaseException] = []
    while error and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain
