"""Separatrix: a table in, a classifier out.

>>> import separatrix
>>> model = separatrix.train_model("churn.csv", target="Churn")
>>> model.predict("new.csv").labels
"""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from models import *

_LIBRARY = Path(__file__).resolve().parents[1] / "models" / "__init__.py"


def __getattr__(name: str) -> Any:
    # The caller's project may have a `models` of its own, as a Flask project does.
    found = find_spec("models")
    is_ours = found and found.origin and Path(found.origin).resolve() == _LIBRARY
    library = import_module("models" if is_ours else "separatrix._models")
    if name != "__all__" and name not in library.__all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(library, name)
    return globals()[name]
