"""Optional dependencies."""

from importlib.util import find_spec

from separatrix.app.errors import StartupError


def how_to_install(extra: str) -> str:
    return f'in a clone, run pip install ".[{extra}]", or scripts/install image for scripts/serve'


def require_extra(extra: str, module: str, setting: str) -> None:
    if find_spec(module) is None:
        raise StartupError(f"SEPARATRIX_{setting} needs an extra; {how_to_install(extra)}")
