"""The search for an algorithm and its parameters."""

from typing import TYPE_CHECKING

from ..base.lazy import lazy_names

if TYPE_CHECKING:
    from .search import Choice, choose
    from .tasks import RunTasks, run_here
else:
    __getattr__ = lazy_names(
        __name__, Choice=".search", choose=".search", RunTasks=".tasks", run_here=".tasks"
    )

__all__ = ["Choice", "RunTasks", "choose", "run_here"]
