"""The whole API as methods."""

from __future__ import annotations

from typing import Self

from separatrix.client.errors import ServiceError
from separatrix.client.feedback import Feedback
from separatrix.client.predicting import Predicting
from separatrix.client.training import Training
from separatrix.client.transport import Transport
from separatrix.client.versions import Versions


class Client(Predicting, Training, Versions, Feedback):
    """A connection to a running service.

    Every method calls a model `model`, and its `version` is by default the live one. `data` is a
    pandas or Polars frame, an Arrow table, a path, a file's bytes or a list of rows. Other
    keywords are the route's options, and replies have the types in `separatrix.schemas`. With
    `expected_version`, a method changes nothing unless that version is live.

    The service's warnings are raised as `SeparatrixWarning`, and its errors as a `SeparatrixError`.

    Args:
        url: Where the service is.
        key: The admin key, or for predictions alone the predict key.
        timeout: Seconds to wait for each reply. Waiting for a job takes many replies.
        retries: How often to try again when the service is busy or cannot be reached, after any
            `Retry-After`. A call that may have changed something is never repeated.

    Attributes:
        transport: Sends any other request, with the same retries and errors.

    Example:
        >>> with separatrix.Client("http://localhost:8000") as client:
        ...     client.train(frame, target="Churn", model="churn")
        ...     client.predict_proba(frame, model="churn")
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        key: str | None = None,
        *,
        timeout: float | None = 300,
        retries: int = 3,
    ) -> None:
        self.transport = Transport(url, key, timeout, retries)

    def close(self) -> None:
        """Close its connections."""
        self.transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def ready(self) -> bool:
        """Whether the service is up, with a model in service. It asks once, and does not wait."""
        try:
            self.transport.send("GET", "ready", at_once=True)
        except ServiceError as error:
            if error.status and error.status < 500:
                raise
            return False
        return True

    def metrics(self) -> str:
        """The service's metrics, in Prometheus's text format."""
        return self.transport.send("GET", "metrics").text
