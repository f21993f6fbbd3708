"""`Client`'s methods that show, evaluate, release and export a model's versions."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from separatrix import schemas
from separatrix.client.calls import Calls, Listing
from separatrix.model.values import Data
from separatrix.models.fields import Dialect
from separatrix.models.records import Label
from separatrix.schemas.keywords import (
    CompareKeywords,
    EvaluateKeywords,
    ReleaseKeywords,
    SetThresholdKeywords,
    documented,
)


class Versions(Calls):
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

    def delete_evaluation(self, model: str, number: int) -> None:
        """Take one result out of a model's `evaluations`."""
        self.transport.send("DELETE", "models", model, "evaluations", number)

    def compare(
        self, model: str, data: Data | None = None, **options: Unpack[CompareKeywords]
    ) -> schemas.ComparisonReply:
        """Whether the second of `versions` is better than the first by `metric`, on a table."""
        path = "models", model, "compare"
        return self._call(schemas.ComparisonReply, "POST", *path, data=data, options=options)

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

    def report(self, model: str, version: int | None = None) -> str:
        """A version's report as one HTML file, with the gate's decision."""
        return self.transport.send("GET", *self._path(model, version), "report").text

    def sql(
        self,
        model: str,
        version: int | None = None,
        *,
        table: str = "rows",
        dialect: Dialect = "duckdb",
    ) -> str:
        """A version as one `SELECT` from `table`, as `Model.to_sql` gives it."""
        path, options = self._path(model, version), {"table": table, "dialect": dialect}
        return self.transport.send("GET", *path, "sql", options=options).text

    def onnx(self, model: str, version: int | None = None) -> bytes:
        """A version as an ONNX file, as `Model.to_onnx` gives it."""
        return self.transport.send("GET", *self._path(model, version), "onnx").content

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

    def _path(self, model: str, version: int | None) -> tuple[object, ...]:
        if version is None:
            detail = self.model(model, limit=1)
            version = detail.live_version or detail.versions[-1].version
        return "models", model, "versions", version
