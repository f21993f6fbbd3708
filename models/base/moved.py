"""Keeps the released paths of the types that `choose` and `read_artifact` take and give."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    "models.card": "models.artifact.card",
    "models.goal": "models.tuning.goal",
    "models.samples": "models.features.samples",
    "models.splits": "models.base.splits",
}


class MovedModules:
    """An import hook: importing an old path gives the module at the new one."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(_MOVED[module.__name__])
