"""The search for a model: its algorithms, their bases and parameters, and their weights."""

from typing import TYPE_CHECKING

from separatrix.models.lazy import lazy_names

if TYPE_CHECKING:
    from separatrix.models.tuning.search import Search
    from separatrix.models.tuning.tasks import RunTasks, run_here
else:
    __getattr__ = lazy_names(__name__, Search=".search", RunTasks=".tasks", run_here=".tasks")

__all__ = ["RunTasks", "Search", "run_here"]
