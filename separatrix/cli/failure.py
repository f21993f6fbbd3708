"""How a command fails."""


class CommandError(Exception):
    """Ends the command with one line and exit status 1. `status` is the HTTP one, if any."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
