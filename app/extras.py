"""Optional dependencies."""

from importlib.util import find_spec

from app.errors import StartupError


def require_extra(extra: str, module: str, setting: str) -> None:
    if find_spec(module) is None:
        install = f'pip install ".[{extra}]"'
        raise StartupError(f"SEPARATRIX_{setting} needs an extra; in a clone, run {install}")
