"""The search for an algorithm and its parameters."""

from typing import TYPE_CHECKING

from separatrix.models.lazy import lazy_names

if TYPE_CHECKING:
    from separatrix.models.tuning.search import Choice, choose
    from separatrix.models.tuning.tasks import RunTasks, run_here
else:
    __getattr__ = lazy_names(
        __name__, Choice=".search", choose=".search", RunTasks=".tasks", run_here=".tasks"
    )

__all__ = ["Choice", "RunTasks", "choose", "run_here"]
