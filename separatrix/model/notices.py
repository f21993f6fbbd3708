"""Our warnings as Python's."""

import sys
import warnings
from collections.abc import Iterable

from separatrix.models.errors import SeparatrixWarning
from separatrix.models.messages import Notice as Notice


def warn(notices: Iterable[Notice]) -> None:
    """Each points at the line that called into this package."""
    for notice in notices:
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_globals.get("__name__", "").startswith("separatrix."):
            frame, level = frame.f_back, level + 1
        warnings.warn(SeparatrixWarning(notice), stacklevel=level)
