"""Errors that reach the user as one line. The text names the cause and the way out."""


class LegoprofError(Exception):
    """An expected failure. `status` is the command's exit status."""

    status = 1


class UsageError(LegoprofError):
    """Bad usage or bad input."""

    status = 2


class RunError(LegoprofError):
    """A run, a command or a program failed."""

    status = 1
