"""Running work on several cores: array work in threads, and Python-heavy work in processes."""

from .threads import thread_map
from .workers import process_map, process_map_unordered

__all__ = ["process_map", "process_map_unordered", "thread_map"]
