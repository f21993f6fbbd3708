"""The search for an algorithm and its parameters."""

from models.tuning.search import Choice, choose
from models.tuning.tasks import RunTasks, run_here

__all__ = ["Choice", "RunTasks", "choose", "run_here"]
