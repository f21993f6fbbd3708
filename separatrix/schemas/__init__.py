"""The shapes of requests and replies, which the service and `Client` share."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from separatrix.models.artifact.inspection import Effects as Effects
    from separatrix.schemas.feedback import *  # noqa: F403
    from separatrix.schemas.records import *  # noqa: F403
    from separatrix.schemas.replies import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        # Replies are imported on first use, since a version's card needs NumPy.
        homes = (
            "schemas.records",
            "schemas.replies",
            "schemas.feedback",
            "models.artifact.inspection",
        )
        for home in homes if name[0].isupper() else ():
            if hasattr(module := import_module(f"separatrix.{home}"), name):
                return getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
