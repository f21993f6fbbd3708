"""`Client`'s methods for a model in use: its drift, its log and its outcomes."""

from __future__ import annotations

from typing import Unpack

from separatrix import schemas
from separatrix.client.calls import Calls, Listing
from separatrix.model.values import Data
from separatrix.schemas.keywords import ReadKeywords, documented


class Feedback(Calls):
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

        `score` then gives `prediction_ids`. Every `retrain_after` new outcomes start a job.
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
        """Erase the logged rows of one key, or one row, and the copies that retrainings stored."""
        path = "models", model, "predictions"
        options = {"key": key, "prediction_id": prediction_id}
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
