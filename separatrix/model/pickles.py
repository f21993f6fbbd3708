"""Rewriting the pickles of releases that installed the library under the name `models`."""

import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import joblib

from separatrix.model.model import load
from separatrix.models.errors import InvalidInputError
from separatrix.models.estimators import SoftmaxClassifier, SVMClassifier
from separatrix.models.softmax.model import SoftmaxModel
from separatrix.models.svm.kernels import Kernel
from separatrix.models.svm.model import SVMModel


def _as_arrays(kind: type[SoftmaxModel | SVMModel]) -> type:
    """Stands in for a model that was pickled whole, and becomes the arrays that are pickled now."""

    class Arrays(dict[str, Any]):
        def __setstate__(self, state: dict[str, Any]) -> None:
            self.update(kind(*(state[field.name] for field in fields(kind))).to_arrays())

    return Arrays


# `Gram` and `Pairs` were only caches, so whatever takes their attributes will do.
_OLD_MODULES: dict[str, dict[str, object]] = {
    "models.api.model": {"load": load},
    "models.estimators.softmax": {"SoftmaxClassifier": SoftmaxClassifier},
    "models.estimators.svm": {"SVMClassifier": SVMClassifier},
    "models.softmax.model": {"SoftmaxModel": _as_arrays(SoftmaxModel)},
    "models.svm.kernels": {"Kernel": Kernel, "Gram": SimpleNamespace},
    "models.svm.model": {"SVMModel": _as_arrays(SVMModel)},
    "models.svm.pairs": {"Pairs": SimpleNamespace},
    "separatrix._models.api.model": {"load": load},
}


def upgrade_pickle(old: Path, new: Path) -> None:
    """Read a pickle or a joblib file, and write it as a pickle, which both libraries load."""
    if new.exists():
        raise InvalidInputError(f"{new} exists; name a new file")
    with old.open("rb") as file, _old_modules():
        try:
            content = pickle.dumps(joblib.load(file))
        except Exception as error:  # Unpickling can raise anything.
            raise InvalidInputError(f"{old} cannot be upgraded: {error!r}") from None
    new.write_bytes(content)


@contextmanager
def _old_modules() -> Iterator[None]:
    # Importing `models.svm.model` also imports `models`, which may be the user's own.
    stand_ins = _OLD_MODULES if find_spec("models") else {**_OLD_MODULES, "models": {}}
    for name, members in stand_ins.items():
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(members)
    try:
        yield
    finally:
        for name in stand_ins:
            del sys.modules[name]
