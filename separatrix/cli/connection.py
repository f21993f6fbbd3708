"""The commands' client. It is imported late, so that `--help` is instant."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from separatrix.client import Client


def connect(url: str, *, predicting: bool = False) -> "Client":
    from separatrix.client import Client

    names = ["SEPARATRIX_PREDICT_KEY", "SEPARATRIX_ADMIN_KEY"]
    key = next(filter(None, map(os.environ.get, names if predicting else names[::-1])), None)
    return Client(url, key, timeout=None, retries=2)
