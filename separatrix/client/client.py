"""The whole API as methods."""

from __future__ import annotations

import json
import time
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from pydantic import BaseModel

from separatrix import schemas
from separatrix.client.errors import TrainingError, UnavailableError, error_with
from separatrix.client.scoring import score
from separatrix.client.transport import Transport
from separatrix.client.uploads import as_upload
from separatrix.model import frames, notices, progress_bar
from separatrix.models import errors

if TYPE_CHECKING:
    from separatrix import schemas

Reply = TypeVar("Reply", bound=BaseModel)

PAGE = 200
POLL_SECONDS = 0.2
EVERY_REASON = 1000


class Client:
    """A connection to a running service.

    Wherever a method takes `data`, that is a pandas or Polars frame, an Arrow table, a path, a
    file's bytes or a list of rows. `**options` are those of the route. The service's warnings
    are raised as `SeparatrixWarning`, and its errors as a `SeparatrixError` with its `details`.
    Replies have the types in `separatrix.schemas`.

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
        ...     client.train(frame, target="Churn", name="churn")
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

    def predict(self, data: Any, **options: Any) -> Any:
        """Each row's class: a Series for a frame, and otherwise a list.

        A list of nothing but strings is a list of texts, and not one row.
        """
        reply = self._score("predict", data, options)
        return frames.labels_like(data, reply.get("classes", ()), reply["predictions"])

    def predict_proba(self, data: Any, **options: Any) -> Any:
        """Each row's probabilities: a frame with a column for each class, or else lists."""
        reply = self._score("predict_proba", data, options)
        return frames.probabilities_like(data, reply["classes"], reply["probabilities"])

    def explain(self, data: Any, n: int = EVERY_REASON, **options: Any) -> Any:
        """The `n` largest effects on each row's prediction, as `Model.explain` gives them."""
        if not n:
            raise errors.InvalidInputError.at(["n"], "n should be greater than 0")
        reply = self._score("predict", data, options | {"explain": n})
        return frames.explanations_like(data, reply["explanations"])

    def score(self, data: Any, **options: Any) -> schemas.ProbabilitiesReply:
        """The whole reply of `/predict_proba`, with the version that answered, IDs and errors."""
        reply = self._score("predict_proba", data, options)
        return schemas.ProbabilitiesReply.model_validate(reply)

    def train(
        self, data: Any = None, *, progress: bool | None = None, **options: Any
    ) -> schemas.Version:
        """Train, and wait for the version. Its `live` says whether it went into service."""
        return self._version_from(self.submit(data, **options), progress)

    def retrain(
        self, name: str, data: Any = None, *, progress: bool | None = None, **options: Any
    ) -> schemas.Version:
        """Train again with the same recipe, and wait. It goes live unless it is worse."""
        path, options = ("models", name, "retrain"), options | {"wait": 0}
        job = self._typed(schemas.Job, "POST", *path, data=data, options=options)
        return self._version_from(job, progress)

    def submit(self, data: Any = None, **options: Any) -> schemas.Job:
        """Start a training, and return its job at once."""
        options |= {"wait": 0}
        return self._typed(schemas.Job, "POST", "train", data=data, options=options)

    def wait(self, job_id: str, *, progress: bool | None = None) -> schemas.Job:
        """The job, once it has ended in any way. Ctrl-C cancels it.

        By default only a terminal or a notebook gets a progress bar.
        """
        try:
            with progress_bar.progress_bar(progress) as show:
                while not (job := self.job(job_id)).finished:
                    show(job.progress.phase, job.progress.fraction)
                    time.sleep(POLL_SECONDS)
        except KeyboardInterrupt:
            self.transport.send("POST", "jobs", job_id, "cancel")
            raise
        return job

    def job(self, job_id: str) -> schemas.Job:
        """A job's progress, and its versions once it has succeeded."""
        return self._typed(schemas.Job, "GET", "jobs", job_id)

    def jobs(self, status: str | None = None) -> list[schemas.Job]:
        """Every job that is kept, newest first."""
        return self._pages(schemas.Job, "jobs", status=status)

    def cancel(self, job_id: str) -> schemas.Job:
        """Stop a job that has not finished."""
        return self._typed(schemas.Job, "POST", "jobs", job_id, "cancel")

    def models(self) -> list[schemas.ModelSummary]:
        """Every model, by name."""
        return self._pages(schemas.ModelSummary, "models")

    def model(self, name: str, **options: Any) -> schemas.ModelDetail:
        """What is live, and a page of the newest versions."""
        return self._typed(schemas.ModelDetail, "GET", "models", name, options=options)

    def version(self, name: str, version: int | None = None) -> schemas.Version:
        """A version's features, scores and warnings. The default is always the live one."""
        return self._typed(schemas.Version, "GET", *self._path(name, version))

    def parameters(self, name: str, version: int | None = None) -> schemas.Parameters:
        """A version's learned values."""
        path = self._path(name, version)
        return self._typed(schemas.Parameters, "GET", *path, "parameters")

    def effects(self, name: str, version: int | None = None) -> schemas.Effects:
        """A version's curves of effect against value."""
        return self._typed(schemas.Effects, "GET", *self._path(name, version), "effects")

    def schema(self, name: str, version: int | None = None) -> dict[str, Any]:
        """The JSON Schema of a version's rows."""
        options = {"version": version}
        return dict(self.transport.call("GET", "models", name, "schema", options=options))

    def evaluate(self, name: str, data: Any = None, **options: Any) -> schemas.Evaluation:
        """A version's metrics on a labelled table."""
        path = "models", name, "evaluate"
        return self._warned(schemas.Evaluation, "POST", *path, data=data, options=options)

    def evaluations(self, name: str) -> list[schemas.PastEvaluation]:
        """The results of earlier evaluations, newest first."""
        return self._pages(schemas.PastEvaluation, "models", name, "evaluations")

    def compare(self, name: str, data: Any = None, **options: Any) -> schemas.ComparisonReply:
        """Whether the second of `versions` is better than the first, on a labelled table."""
        kind, path = schemas.ComparisonReply, ("models", name, "compare")
        return self._warned(kind, "POST", *path, data=data, options=options)

    def drift(self, name: str, **options: Any) -> schemas.DriftReport:
        """Recent input against the training data."""
        path = "models", name, "drift"
        return self._typed(schemas.DriftReport, "GET", *path, options=options)

    def promote(
        self, name: str, version: int, *, canary: float | None = None, **options: Any
    ) -> schemas.Released:
        """Put a version in service, or give it only the percentage `canary` of the requests."""
        release: dict[str, Any] = {"version": version}
        if canary is not None:
            release = {"canary": release | {"percent": canary}}
        body, path = json.dumps(release).encode(), ("models", name, "live")
        return self._warned(schemas.Released, "PUT", *path, body=body, options=options)

    def rollback(self, name: str, **options: Any) -> schemas.Released:
        """Undo the last release."""
        path = "models", name, "rollback"
        return self._warned(schemas.Released, "POST", *path, options=options)

    def end_canary(self, name: str, **options: Any) -> schemas.Released:
        """Send every request to the live version again."""
        path = "models", name, "canary"
        return self._warned(schemas.Released, "DELETE", *path, options=options)

    def set_threshold(
        self, name: str, version: int | None = None, **options: Any
    ) -> schemas.Version:
        """A new version with the same fit, and a `threshold` or a rule that chooses one."""
        path = *self._path(name, version), "threshold"
        return self._warned(schemas.Version, "POST", *path, options=options)

    def export(self, name: str, version: int | None = None) -> bytes:
        """A version as one file, which `separatrix.load` and `import_version` take."""
        return self.transport.send("GET", *self._path(name, version), "artifact").content

    def import_version(
        self, name: str, file: str | PathLike[str] | bytes, **options: Any
    ) -> schemas.Version:
        """Add an exported or saved model as a version of this name."""
        file, path = file if isinstance(file, bytes) else Path(file), ("models", name, "versions")
        return self._warned(schemas.Version, "POST", *path, data=file, options=options)

    def delete_model(self, name: str) -> None:
        """Delete every version of a model."""
        self.transport.send("DELETE", "models", name)

    def delete_version(self, name: str, version: int) -> None:
        """Delete a version that is not in service."""
        self.transport.send("DELETE", "models", name, "versions", version)

    def upload_dataset(self, data: Any, **options: Any) -> schemas.Dataset:
        """Store a table, and learn how it was read."""
        return self._warned(schemas.Dataset, "POST", "datasets", data=data, options=options)

    def datasets(self) -> list[schemas.DatasetId]:
        """The newest revision of every data set."""
        return self._pages(schemas.DatasetId, "datasets")

    def dataset(self, name: str, **options: Any) -> schemas.Dataset:
        """How a stored table was read."""
        return self._typed(schemas.Dataset, "GET", "datasets", name, options=options)

    def delete_dataset(self, name: str) -> None:
        """Delete every revision of a data set."""
        self.transport.send("DELETE", "datasets", name)

    def ready(self) -> bool:
        """Whether a model is in service."""
        try:
            self.transport.send("GET", "ready")
        except UnavailableError:
            return False
        return True

    def metrics(self) -> str:
        """The service's metrics, in Prometheus's text format."""
        return self.transport.send("GET", "metrics").text

    def _score(self, route: str, data: Any, options: dict[str, Any]) -> dict[str, Any]:
        reply = score(self.transport, route, data, options).as_json()
        notices.warn(notices.Notice(**each) for each in reply["warnings"])
        return reply

    def _version_from(self, job: schemas.Job, progress: bool | None) -> schemas.Version:
        job = self.wait(job.id, progress=progress)
        if job.status != "succeeded":
            raise error_with(job.code or TrainingError.code, job.error or "the job was cancelled")
        notices.warn(job.models[0].warnings)
        return job.models[0]

    def _path(self, name: str, version: int | None) -> tuple[object, ...]:
        if version is None:
            model = self.model(name, limit=1)
            version = model.live_version or model.versions[-1].version
        return "models", name, "versions", version

    def _typed(
        self, kind: type[Reply], method: str, *path: object, data: Any = None, **details: Any
    ) -> Reply:
        with as_upload(data) as file:
            return kind.model_validate(self.transport.call(method, *path, file=file, **details))

    def _warned(self, kind: type[Reply], method: str, *path: object, **details: Any) -> Reply:
        reply = self._typed(kind, method, *path, **details)
        notices.warn(vars(reply)["warnings"])
        return reply

    def _pages(self, kind: type[Reply], *path: str, **options: Any) -> list[Reply]:
        found: list[Reply] = []
        while True:
            options |= {"limit": PAGE, "offset": len(found)}
            page = self.transport.call("GET", *path, options=options)[path[-1]]
            found += map(kind.model_validate, page)
            if len(page) < PAGE:
                return found
