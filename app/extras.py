"""Optional dependencies."""

from importlib.util import find_spec

from app.errors import StartupError


def require_extra(extra: str, module: str, setting: str) -> None:
    if find_spec(module) is None:
        raise StartupError(
            f'SEPARATRIX_{setting} needs the {extra} extra; in a clone, run pip install ".[{extra}]"'
        )
