"""`Client`'s methods for data sets, training and jobs."""

from __future__ import annotations

import time
from typing import Literal, Unpack

from separatrix import schemas
from separatrix.client.calls import Calls, Listing
from separatrix.client.errors import TrainingError, error_with
from separatrix.model.display import progress_bar, warn
from separatrix.model.values import Data
from separatrix.models.errors import InvalidInputError
from separatrix.schemas.keywords import ReadKeywords, RetrainKeywords, TrainKeywords, documented

POLL_SECONDS = 0.2


class Training(Calls):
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

    def _version_from(self, job: schemas.Job, progress: bool | None) -> schemas.Version:
        job = self.wait(job.id, progress=progress)
        if job.status != "succeeded":
            cause = job.cause or job.error or "the job was cancelled"
            raise error_with(job.code or TrainingError.code, cause, (), [*map(dict, job.remedies)])
        warn(job.models[0].warnings)
        return job.models[0]
