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


class Interrupted(LegoprofError):
    """A signal ended the work. The status is the one that a shell would give."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.status = 128 + signal_number
