"""The library's modules, whether or not the caller's project has a `models` of its own.

A Flask project does. The library is then loaded under the name `separatrix._models`.
"""

import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from models import errors as errors
    from models import schemas as schemas
    from models import tables as tables
    from models.api import frames as frames
    from models.api import notices as notices
    from models.api import progress_bar as progress_bar
    from models.api import values as values
    from models.artifact import prediction as prediction
    from models.base import messages as messages
    from models.base import names as names
    from models.features import ids as ids
    from models.tables import append as append

LIBRARY = Path(__file__).resolve().parents[1] / "models" / "__init__.py"

_PARENTS = {"prediction": "artifact.", "ids": "features.", "append": "tables."}
_PARENTS |= dict.fromkeys(("messages", "names"), "base.")
_PARENTS |= dict.fromkeys(("frames", "notices", "progress_bar", "values"), "api.")


def package() -> ModuleType:
    if "separatrix._models" in sys.modules:
        return import_module("separatrix._models")
    found = find_spec("models")
    is_ours = found and found.origin and Path(found.origin).resolve() == LIBRARY
    return import_module("models" if is_ours else "separatrix._models")


def __getattr__(name: str) -> ModuleType:
    if name.startswith("_"):
        raise AttributeError(name)
    globals()[name] = module = import_module(f".{_PARENTS.get(name, '')}{name}", package().__name__)
    return module
