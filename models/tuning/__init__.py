"""The search for an algorithm and its parameters."""

from .search import Choice, choose
from .tasks import RunTasks, run_here

__all__ = ["Choice", "RunTasks", "choose", "run_here"]
