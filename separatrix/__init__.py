"""Separatrix: a table in, a classifier out.

>>> import separatrix
>>> model = separatrix.train("churn.csv", target="Churn")
>>> model.predict("new.csv")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from separatrix._library import package

if TYPE_CHECKING:
    from models import *
    from separatrix.client import *
else:  # Hidden from type checkers, which would otherwise accept any misspelt name.

    def __getattr__(name: str) -> Any:
        # Imported on first use, so that `import separatrix` is instant.
        library = package()
        if name in library.__all__:
            value = getattr(library, name)
        elif name == "__all__":
            value = [*library.__all__, *import_module("separatrix.client").__all__]
        elif name[0].isupper() and name in (client := import_module("separatrix.client")).__all__:
            value = getattr(client, name)
        else:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return __getattr__("__all__")
