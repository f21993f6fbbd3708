"""The `models` package under a name that no project's own module can hide."""

import sys
from importlib.util import module_from_spec, spec_from_file_location

from separatrix._library import LIBRARY

_spec = spec_from_file_location(__name__, LIBRARY)
if _spec and _spec.loader:
    sys.modules[__name__] = _package = module_from_spec(_spec)
    _spec.loader.exec_module(_package)
