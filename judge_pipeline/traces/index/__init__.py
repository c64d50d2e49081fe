"""The index holds what counting and sampling need of every trace, and none of its text."""
