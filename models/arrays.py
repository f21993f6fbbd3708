"""The array types.

Throughout the library, X is a float64 matrix of rows by features, and y holds class indices
from 0 to n_classes - 1.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Arrays = Mapping[str, NDArray[Any]]
