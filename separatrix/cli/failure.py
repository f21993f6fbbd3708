"""How a command fails."""

from typing import Any

_HELD_BACK = ("below_min_score", "schema_changed", "worse_than_live", "not_better", "not_compared")


class CommandError(Exception):
    """Ends the command with one line and exit status 1."""


def require_not_held_back(version: dict[str, Any]) -> None:
    """Fails for a new version that the service kept back, unless that was asked for."""
    if any(warning["code"] in _HELD_BACK for warning in version["warnings"]):
        raise CommandError(f"{version['name']} version {version['version']} did not go live")
