"""The whole API as methods."""

from __future__ import annotations

import time
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, Unpack, overload

from pydantic import BaseModel

from separatrix import schemas
from separatrix.client.errors import ServiceError, TrainingError, error_with
from separatrix.client.transport import Transport
from separatrix.model.display import progress_bar, warn
from separatrix.model.values import Array, ColumnT, Data, Frame, FrameT, Rows
from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import Notice
from separatrix.models.records import Label
from separatrix.schemas.keywords import (
    CompareKeywords,
    EvaluateKeywords,
    PredictKeywords,
    ReadKeywords,
    ReleaseKeywords,
    RemoteExplainKeywords,
    RetrainKeywords,
    ScoreKeywords,
    SetThresholdKeywords,
    TrainKeywords,
    documented,
)

if TYPE_CHECKING:
    from separatrix.models.artifact.explanation import Explanation

Reply = TypeVar("Reply", bound=BaseModel)

PAGE = 200
POLL_SECONDS = 0.2
EVERY_REASON = 1000


class Listing(list[Reply]):
    """The first items of a list that the service keeps. `total` counts all of them."""

    total = 0


class Client:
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

    @overload
    def predict(self, data: Rows, **options: Unpack[PredictKeywords]) -> list[Label | None]: ...
    @overload
    def predict(self, data: Frame[ColumnT], **options: Unpack[PredictKeywords]) -> ColumnT: ...
    @overload
    def predict(self, data: Array, **options: Unpack[PredictKeywords]) -> Any: ...
    def predict(self, data: Any, **options: Unpack[PredictKeywords]) -> Any:
        """Each row's class: a Series for a frame, and otherwise a list.

        It takes the keywords of `Model.predict`. `track=False` keeps made-up rows out of drift
        and the log.
        A list of nothing but strings is a list of texts, and not one row.
        """
        from separatrix.model.frames import labels_like

        reply = self._score("predict", data, options)
        return labels_like(data, reply.get("classes", ()), reply["predictions"])

    @overload
    def predict_proba(
        self, data: Rows, **options: Unpack[PredictKeywords]
    ) -> list[list[float] | None]: ...
    @overload
    def predict_proba(self, data: FrameT, **options: Unpack[PredictKeywords]) -> FrameT: ...
    @overload
    def predict_proba(self, data: Array, **options: Unpack[PredictKeywords]) -> Any: ...
    def predict_proba(self, data: Any, **options: Unpack[PredictKeywords]) -> Any:
        """Each row's probabilities: a frame with a column for each class, or else lists."""
        from separatrix.model.frames import probabilities_like

        reply = self._score("predict_proba", data, options)
        return probabilities_like(data, reply["classes"], reply["probabilities"])

    @overload
    def explain(
        self, data: Rows, n: int = ..., **options: Unpack[RemoteExplainKeywords]
    ) -> list[Explanation | None]: ...
    @overload
    def explain(
        self, data: FrameT, n: int = ..., **options: Unpack[RemoteExplainKeywords]
    ) -> FrameT: ...
    @overload
    def explain(
        self, data: Array, n: int = ..., **options: Unpack[RemoteExplainKeywords]
    ) -> Any: ...
    def explain(
        self, data: Any, n: int = EVERY_REASON, **options: Unpack[RemoteExplainKeywords]
    ) -> Any:
        """The `n` largest effects on each row, with the keywords and result of `Model.explain`."""
        from separatrix.model.frames import explanations_like

        if not n:
            raise InvalidInputError.at(["n"], "n should be greater than 0")
        reply = self._score("predict", data, {**options, "explain": n})
        return explanations_like(data, reply["explanations"])

    @overload
    def confident(self, data: Rows, **options: Unpack[PredictKeywords]) -> list[bool]: ...
    @overload
    def confident(self, data: Frame[ColumnT], **options: Unpack[PredictKeywords]) -> ColumnT: ...
    @overload
    def confident(self, data: Array, **options: Unpack[PredictKeywords]) -> Any: ...
    def confident(self, data: Any, **options: Unpack[PredictKeywords]) -> Any:
        """Whether each row's prediction is sure enough for the model's `target_accuracy`."""
        from separatrix.model.frames import confident_like

        return confident_like(data, self._score("predict", data, options).get("confident"))

    def score(self, data: Data, **options: Unpack[ScoreKeywords]) -> schemas.ProbabilitiesReply:
        """The whole reply of `/predict_proba`, with the version that answered and rows' errors.

        `ids` chooses the input columns to return, `explain` adds so many reasons for each row,
        `top_k` so many of its likeliest classes, and `decision` adds the decision values.
        """
        reply = self._score("predict_proba", data, options)
        return schemas.ProbabilitiesReply.model_validate(reply)

    @documented(TrainKeywords)
    def train(
        self,
        data: Data | None = None,
        *,
        model: str | None = None,
        progress: bool | None = None,
        **options: Unpack[TrainKeywords],
    ) -> schemas.Version:
        """Train, and wait for the version. Its `live` says whether it went into service.

        `model` is the route's `name`, so give either.
        """
        return self._version_from(self.submit(data, model=model, **options), progress)

    def submit(
        self,
        data: Data | None = None,
        *,
        model: str | None = None,
        **options: Unpack[TrainKeywords],
    ) -> schemas.Job:
        """Start what `train` does, and return its job at once."""
        name = options.get("name") or model
        if model not in (None, name):
            raise InvalidInputError.at(["name"], "name contradicts model; give one of them")
        fields = {**options, "name": name, "wait": 0}
        return self._call(schemas.Job, "POST", "train", data=data, options=fields)

    @documented(RetrainKeywords)
    def retrain(
        self,
        model: str,
        data: Data | None = None,
        *,
        progress: bool | None = None,
        **options: Unpack[RetrainKeywords],
    ) -> schemas.Version:
        """Train again with the same recipe, and wait. It goes live unless it is worse."""
        return self._version_from(self.submit_retraining(model, data, **options), progress)

    def submit_retraining(
        self, model: str, data: Data | None = None, **options: Unpack[RetrainKeywords]
    ) -> schemas.Job:
        """Start what `retrain` does, and return its job at once."""
        path = "models", model, "retrain"
        return self._call(schemas.Job, "POST", *path, data=data, options={**options, "wait": 0})

    def wait(self, job_id: str, *, progress: bool | None = None) -> schemas.Job:
        """The job, once it has ended in any way. Ctrl-C cancels it.

        By default only a terminal or a notebook gets a progress bar.
        """
        try:
            with progress_bar(progress) as show:
                while not (job := self.job(job_id)).finished:
                    show(job.progress.phase, job.progress.fraction)
                    time.sleep(POLL_SECONDS)
        except KeyboardInterrupt:
            self.cancel(job_id)
            raise
        return job

    def job(self, job_id: str) -> schemas.Job:
        """A job's progress, and its versions once it has succeeded."""
        return self._call(schemas.Job, "GET", "jobs", job_id)

    def jobs(
        self, status: schemas.JobStatus | None = None, *, limit: int | None = None
    ) -> Listing[schemas.Job]:
        """The jobs that are kept, newest first."""
        return self._list(schemas.Job, "jobs", limit=limit, status=status)

    def cancel(self, job_id: str) -> schemas.Job:
        """Stop a job that has not finished."""
        return self._call(schemas.Job, "POST", "jobs", job_id, "cancel")

    def models(self) -> Listing[schemas.ModelSummary]:
        """Every model, by name."""
        return self._list(schemas.ModelSummary, "models")

    def model(self, model: str, *, limit: int = 50, offset: int = 0) -> schemas.ModelDetail:
        """What is live, and a page of versions. `offset` counts back from the newest."""
        options = {"limit": limit, "offset": offset}
        return self._call(schemas.ModelDetail, "GET", "models", model, options=options)

    def version(self, model: str, version: int | None = None) -> schemas.Version:
        """A version's features, scores and warnings."""
        return self._call(schemas.Version, "GET", *self._path(model, version))

    def parameters(self, model: str, version: int | None = None) -> schemas.Parameters:
        """A version's learned values."""
        return self._call(schemas.Parameters, "GET", *self._path(model, version), "parameters")

    def effects(self, model: str, version: int | None = None) -> schemas.Effects:
        """A version's curves of effect against value."""
        return self._call(schemas.Effects, "GET", *self._path(model, version), "effects")

    def cuts(self, model: str, version: int | None = None) -> schemas.Cuts:
        """Accuracy against the share of rows answered, and what `target_accuracy` could promise."""
        return self._call(schemas.Cuts, "GET", *self._path(model, version), "cuts")

    def held_out(self, model: str, version: int | None = None) -> schemas.HeldOutRows:
        """What a version said of each training row while that was held out."""
        return self._call(schemas.HeldOutRows, "GET", *self._path(model, version), "held_out")

    def download_held_out(self, model: str, version: int | None = None) -> bytes:
        """The same as a CSV file."""
        path = *self._path(model, version), "held_out"
        return self.transport.send("GET", *path, options={"format": "csv"}).content

    def suspects(
        self, model: str, version: int | None = None, *, limit: int = 50, offset: int = 0
    ) -> schemas.Suspects:
        """The training rows whose label is most likely wrong."""
        path, options = self._path(model, version), {"limit": limit, "offset": offset}
        return self._call(schemas.Suspects, "GET", *path, "suspects", options=options)

    def correct(
        self, model: str, labels: Mapping[int, Label | None], *, version: int | None = None
    ) -> schemas.Corrected:
        """Give training rows other labels, by `row`, for the next retraining. None undoes one."""
        body = {"corrections": [{"row": int(row), "label": labels[row]} for row in labels]}
        path = *self._path(model, version), "corrections"
        return self._call(schemas.Corrected, "POST", *path, options=body)

    def schema(self, model: str, version: int | None = None) -> dict[str, Any]:
        """The JSON Schema of a version's rows."""
        options = {"version": version}
        return dict(self.transport.call("GET", "models", model, "schema", options=options))

    def evaluate(
        self, model: str, data: Data | None = None, **options: Unpack[EvaluateKeywords]
    ) -> schemas.Evaluation:
        """A version's metrics on a labelled table, or on a stored `dataset`.

        The result is kept in the model's history, unless `track` is False.
        """
        path = "models", model, "evaluate"
        return self._call(schemas.Evaluation, "POST", *path, data=data, options=options)

    def evaluations(
        self, model: str, *, limit: int | None = None
    ) -> Listing[schemas.PastEvaluation]:
        """The results of earlier evaluations, newest first."""
        return self._list(schemas.PastEvaluation, "models", model, "evaluations", limit=limit)

    def compare(
        self, model: str, data: Data | None = None, **options: Unpack[CompareKeywords]
    ) -> schemas.ComparisonReply:
        """Whether the second of `versions` is better than the first by `metric`, on a table."""
        path = "models", model, "compare"
        return self._call(schemas.ComparisonReply, "POST", *path, data=data, options=options)

    def drift(
        self, model: str, version: int | None = None, *, minutes: int | None = None
    ) -> schemas.DriftReport:
        """The input of the last `minutes`, by default 60, against the training data."""
        options = {"version": version, "minutes": minutes}
        return self._call(schemas.DriftReport, "GET", "models", model, "drift", options=options)

    def enable_log(
        self,
        model: str,
        *,
        keep_days: float = 90,
        sample: float = 1,
        retrain_after: int | None = None,
    ) -> schemas.Log:
        """Keep a `sample` of the rows that a model is sent, for `keep_days`.

        `score` then gives `prediction_ids`. So many new outcomes as `retrain_after` start a job.
        """
        options = {"keep_days": keep_days, "sample": sample, "retrain_after": retrain_after}
        return self._call(schemas.Log, "PUT", "models", model, "log", options=options)

    def log(self, model: str) -> schemas.Log:
        """Whether a model's log is on, its options and its counts."""
        return self._call(schemas.Log, "GET", "models", model, "log")

    def delete_log(self, model: str) -> None:
        """Turn a model's log off, and erase its rows and outcomes."""
        self.transport.send("DELETE", "models", model, "log")

    def predictions(
        self,
        model: str,
        *,
        key: str | int | None = None,
        labelled: bool | None = None,
        limit: int | None = 1000,
    ) -> Listing[schemas.LoggedPrediction]:
        """The logged rows, newest first: any, those of one `key`, or those that are `labelled`."""
        path = "models", model, "predictions"
        return self._list(schemas.LoggedPrediction, *path, limit=limit, key=key, labelled=labelled)

    def download_predictions(
        self, model: str, *, key: str | int | None = None, labelled: bool | None = None
    ) -> bytes:
        """All such rows as a CSV file, oldest first."""
        options = {"key": key, "labelled": labelled, "format": "csv"}
        return self.transport.send("GET", "models", model, "predictions", options=options).content

    def erase_predictions(
        self, model: str, *, key: str | int | None = None, prediction_id: str | None = None
    ) -> schemas.Erased:
        """Erase the logged rows of one key, or one row. It warns if a data set still has them."""
        path, options = (
            ("models", model, "predictions"),
            {"key": key, "prediction_id": prediction_id},
        )
        return self._call(schemas.Erased, "DELETE", *path, options=options)

    @documented(ReadKeywords)
    def send_outcomes(
        self, model: str, data: Data, **options: Unpack[ReadKeywords]
    ) -> schemas.OutcomesReply:
        """Give logged predictions their true classes. The last label wins.

        `data` is a list of dicts with `prediction_id` or `key`, and a `label`, where None takes an
        outcome back. Or it is a table of `prediction_id` or the key column, and the target.
        """
        path, fields = ("models", model, "outcomes"), schemas.Outcome.model_fields.keys()
        if isinstance(data, list) and all(isinstance(e, dict) and e.keys() <= fields for e in data):
            return self._call(schemas.OutcomesReply, "POST", *path, body={"outcomes": data})
        return self._call(schemas.OutcomesReply, "POST", *path, data=data, options=options)

    def performance(self, model: str, *, period: schemas.Period = "week") -> schemas.Performance:
        """Accuracy by the date of the prediction, and whether the live version has decayed."""
        path = "models", model, "performance"
        return self._call(schemas.Performance, "GET", *path, options={"period": period})

    def review(self, model: str, *, limit: int = 20) -> schemas.Review:
        """The unlabelled rows that are most worth a person's time."""
        path = "models", model, "review"
        return self._call(schemas.Review, "GET", *path, options={"limit": limit})

    def promote(
        self,
        model: str,
        version: int,
        *,
        canary: float | None = None,
        expected_version: int | None = None,
    ) -> schemas.Released:
        """Put a version in service, or give it only the percentage `canary` of the requests."""
        options: dict[str, Any] = {"version": version}
        if canary is not None:
            options = {"canary": options | {"percent": canary}}
        options["expected_version"] = expected_version
        return self._call(schemas.Released, "PUT", "models", model, "live", options=options)

    def rollback(self, model: str, *, expected_version: int | None = None) -> schemas.Released:
        """Undo the last release."""
        options = {"expected_version": expected_version}
        return self._call(schemas.Released, "POST", "models", model, "rollback", options=options)

    def end_canary(self, model: str, *, expected_version: int | None = None) -> schemas.Released:
        """Send every request to the live version again."""
        options = {"expected_version": expected_version}
        return self._call(schemas.Released, "DELETE", "models", model, "canary", options=options)

    @documented(SetThresholdKeywords)
    def set_threshold(
        self, model: str, version: int | None = None, **options: Unpack[SetThresholdKeywords]
    ) -> schemas.Version:
        """A new version with the same fit, and another threshold or `target_accuracy`."""
        path = *self._path(model, version), "threshold"
        return self._call(schemas.Version, "POST", *path, options=options)

    def export(self, model: str, version: int | None = None) -> bytes:
        """A version as one file, which `separatrix.load` and `import_version` take."""
        return self.transport.send("GET", *self._path(model, version), "artifact").content

    @documented(ReleaseKeywords)
    def import_version(
        self, model: str, file: str | PathLike[str] | bytes, **options: Unpack[ReleaseKeywords]
    ) -> schemas.Version:
        """Add an exported or saved file as a version of this model."""
        file, path = file if isinstance(file, bytes) else Path(file), ("models", model, "versions")
        return self._call(schemas.Version, "POST", *path, data=file, options=options)

    def delete_model(self, model: str, *, expected_version: int | None = None) -> None:
        """Delete every version of a model. With `expected_version`, only if that one is live."""
        options = {"expected_version": expected_version}
        self.transport.send("DELETE", "models", model, options=options)

    def delete_version(self, model: str, version: int) -> None:
        """Delete a version that is not in service."""
        self.transport.send("DELETE", "models", model, "versions", version)

    @documented(ReadKeywords)
    def upload_dataset(
        self, data: Data, *, name: str | None = None, **options: Unpack[ReadKeywords]
    ) -> schemas.Dataset:
        """Store a table, by default under its file's name, and learn how it was read."""
        fields = {**options, "name": name}
        return self._call(schemas.Dataset, "POST", "datasets", data=data, options=fields)

    def datasets(self) -> Listing[schemas.DatasetId]:
        """The newest revision of every data set."""
        return self._list(schemas.DatasetId, "datasets")

    def dataset(
        self, name: str, *, revision: int | None = None, for_model: str | None = None
    ) -> schemas.Dataset:
        """How a stored table was read: a `revision`, the one `for_model`, or else the newest."""
        options = {"revision": revision, "for_model": for_model}
        return self._call(schemas.Dataset, "GET", "datasets", name, options=options)

    def download_dataset(
        self, name: str, *, revision: int | None = None, format: Literal["csv", "parquet"] = "csv"
    ) -> bytes:
        """A stored table as a file, with the rows that were appended to it."""
        options = {"revision": revision, "format": format}
        return self.transport.send("GET", "datasets", name, "rows", options=options).content

    def delete_dataset(self, name: str, *, revision: int | None = None) -> None:
        """Delete one revision of a data set, or else all of them."""
        self.transport.send("DELETE", "datasets", name, options={"revision": revision})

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

    def _score(self, route: str, data: Data, options: Mapping[str, Any]) -> dict[str, Any]:
        from separatrix.client.scoring import score

        reply = score(self.transport, route, data, dict(options)).as_json()
        warn(Notice(**each) for each in reply["warnings"])
        return reply

    def _version_from(self, job: schemas.Job, progress: bool | None) -> schemas.Version:
        job = self.wait(job.id, progress=progress)
        if job.status != "succeeded":
            raise error_with(job.code or TrainingError.code, job.error or "the job was cancelled")
        warn(job.models[0].warnings)
        return job.models[0]

    def _path(self, model: str, version: int | None) -> tuple[object, ...]:
        if version is None:
            detail = self.model(model, limit=1)
            version = detail.live_version or detail.versions[-1].version
        return "models", model, "versions", version

    def _call(
        self,
        kind: type[Reply],
        method: str,
        *path: object,
        data: Data | None = None,
        **details: Any,
    ) -> Reply:
        """Only what a call has just caused is warned of, and not what it merely looks up."""
        from separatrix.client.uploads import as_upload

        with as_upload(data) as file:
            reply = kind.model_validate(self.transport.call(method, *path, file=file, **details))
        warn(() if method == "GET" else getattr(reply, "warnings", ()))
        return reply

    def _list(
        self, kind: type[Reply], *path: str, limit: int | None = None, **options: Any
    ) -> Listing[Reply]:
        found: Listing[Reply] = Listing()
        while True:
            size = PAGE if limit is None else min(PAGE, limit - len(found))
            page = self.transport.call(
                "GET", *path, options={**options, "limit": size, "offset": len(found)}
            )
            found.extend(map(kind.model_validate, page[path[-1]]))
            found.total = page["total"]
            if len(page[path[-1]]) < size or len(found) == limit:
                return found
