"""From a request to retrain a model to a job in the queue."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from separatrix.app.errors import ConflictError, NotFoundError
from separatrix.app.feedback.taking import Claim, note_job, take_outcomes
from separatrix.app.jobs.dry_run import add_outcomes, append_rows
from separatrix.app.jobs.recipe import blaming_inheritance, inheriting, reading_of, recorded_recipe
from separatrix.app.jobs.spec import JobSpec
from separatrix.app.jobs.submit import (
    Addition,
    Submitter,
    Upload,
    check_source,
    dataset_to_continue,
)
from separatrix.app.settings import Settings
from separatrix.app.store.jobs import TableChangedError
from separatrix.app.store.revision import Revision
from separatrix.app.store.store import Store
from separatrix.app.store.tables import TableFiles, files_of
from separatrix.app.workers.pool import ProcessPool
from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import Notice, setting
from separatrix.models.tables.append import PartFile
from separatrix.models.tables.corrections import Corrections
from separatrix.models.tables.options import ReadOptions
from separatrix.schemas.records import TableSummary, Version
from separatrix.schemas.requests import RetrainRequest, TrainRequest

# How long a request waits for another job's rows, unless its `wait` is longer.
PATIENCE_SECONDS = 60
POLL_SECONDS = 0.25


class Retrainer:
    def __init__(
        self, submitter: Submitter, store: Store, helpers: ProcessPool, settings: Settings
    ) -> None:
        self._submitter, self._store = submitter, store
        self._helpers, self._settings = helpers, settings

    async def submit(
        self,
        name: str,
        request: RetrainRequest,
        upload: Upload | None,
        since: float,
        claim: Claim | None = None,
    ) -> tuple[str, JobSpec]:
        """Queue a job with the whole recipe of a version. `since` is as in `Jobs.submit`.

        One that builds on the model's rows waits for any job that may change them, since it would
        otherwise replace that job's version with one that lacks its rows.
        """
        if request.name not in (None, name):
            raise InvalidInputError.at(["name"], "name contradicts the name in the path")
        model = await asyncio.to_thread(self._store.registry.detail, name, 1)
        number = None if request.version == model.live_version else request.version
        deadline = time.monotonic() + max(request.wait or 0, PATIENCE_SECONDS)
        while True:
            try:
                async with self._store.blobs.kept():  # An erasure may replace the table's files.
                    spec = await self._plan(name, number, request, upload)
                return await asyncio.to_thread(self._queue, spec, since, claim), spec
            except TableChangedError:
                if time.monotonic() > deadline:
                    raise
            await asyncio.sleep(POLL_SECONDS)

    def _queue(self, spec: JobSpec, since: float, claim: Claim | None) -> str:
        name, taken_at = spec.plans[0].name, spec.outcomes_at
        also = partial(note_job, name, taken_at, claim) if taken_at else None
        try:
            return self._store.jobs.submit(spec.model_dump(mode="json"), since, also)
        except ConflictError:
            if spec.appends:
                with suppress(NotFoundError, ConflictError):
                    self._store.datasets.delete(spec.data.name, spec.data.number)
            raise

    async def _plan(
        self, name: str, number: int | None, request: RetrainRequest, upload: Upload | None
    ) -> JobSpec:
        version, source = await asyncio.to_thread(self._versions, name, number)
        recipe = await asyncio.to_thread(recorded_recipe, version, self._store)
        repeated = inheriting(request, recipe, bool(upload)).using(name=name)
        assert source.origin
        own = await asyncio.to_thread(self._store.datasets.trained_on, source.origin)
        has_table = upload or request.dataset or request.revision
        if request.outcomes and (has_table or request.append):
            message = "outcomes adds the log's rows to the model's own; send a table separately"
            raise InvalidInputError.at(["outcomes"], message)
        if not (request.append or request.outcomes) and (has_table or not own):
            with blaming_inheritance(request, repeated):
                return await self._submitter.plan(repeated, upload, version)
        builds_on = None if source.version == number else source.origin.sha256
        if builds_on:
            await asyncio.to_thread(self._store.jobs.require_turn, name, builds_on)
        passed_over = await asyncio.to_thread(self._passed_over, version, source, own)
        if not own:
            raise NotFoundError(
                f"the table that version {source.version} was trained on is not stored here, so "
                "there is nothing to append to; send all the rows, without append"
            )
        dataset = dataset_to_continue(name, source.origin)
        own = await asyncio.to_thread(_with_corrections, self._store, name, own, dataset)
        with blaming_inheritance(request, repeated):
            if request.append:
                spec = await self._plan_with_added_rows(repeated, upload, version, own)
            elif request.outcomes:
                spec = await self._plan_with_outcomes(repeated, version, own)
            else:
                spec = await self._plan_again(repeated, version, own)
        spec.builds_on = builds_on
        spec.warnings += passed_over
        return spec

    def _versions(self, name: str, number: int | None) -> tuple[Version, Version]:
        """The version whose recipe to repeat, and the one whose rows to start from.

        They differ if the first was kept back, since its rows may be the cause.
        """
        registry = self._store.registry
        model = registry.detail(name, 1)
        version = registry.version(name, number or model.live_version or model.versions[-1].version)
        if model.live_version and registry.was_kept_back(name, version.version):
            return version, registry.version(name, model.live_version)
        return version, version

    def _passed_over(self, version: Version, source: Version, own: Revision | None) -> list[Notice]:
        if not (own and version.origin and own.name == version.origin.dataset):
            return []
        newest = self._store.datasets.revision(own.name)
        if newest.sha256 == own.sha256:
            return []
        cause = (
            f"this started from version {source.version}'s own table, and not from {newest}, "
            "which is newer"
        )
        remedy = setting("dataset", own.name, "if you trust its rows")
        return [Notice.of("older_revision", cause, remedy, revision=newest.number)]

    async def _plan_again(self, request: TrainRequest, version: Version, own: Revision) -> JobSpec:
        same_table = request.using(dataset=own.name, revision=own.number)
        return await self._submitter.plan(same_table, None, version)

    async def _plan_with_added_rows(
        self, request: TrainRequest, upload: Upload | None, version: Version, own: Revision
    ) -> JobSpec:
        check_source(request, upload)
        if not (upload or request.dataset):
            raise InvalidInputError.at(["append"], "append needs a file or dataset of new rows")
        given = ReadOptions.model_validate(request.reading_given())
        if upload:
            new = TableFiles(upload.content, given)
        else:
            new = await self._submitter.open(str(request.dataset), request.revision)
        old = await asyncio.to_thread(files_of, own, self._store.blobs)
        request = request.using(**dict(ReadOptions()), dataset=None, revision=None)
        with self._store.scratch.subfolder() as folder:
            work = partial(append_rows, old, new, version, request, self._settings, folder / "part")
            appended = await self._helpers.run(work)
            # day_first was about the new file, and must not read the stored one anew.
            request = request.using(day_first=None)
            if appended.part:
                addition = Addition(own, appended.part, given)
                spec = await self._submitter.plan(request, None, version, addition)
            else:
                spec = await self._plan_again(request, version, own)
        spec.warnings[:0] = appended.warnings
        return spec

    async def _plan_with_outcomes(
        self, request: TrainRequest, version: Version, own: Revision
    ) -> JobSpec:
        """One part holds all the outcomes and is written anew, so that a label can change."""
        store = self._store
        files = await asyncio.to_thread(files_of, own, store.blobs)
        pairs = zip(own.appended, files.parts, strict=True)
        before = next((file for part, file in pairs if part.outcomes_at), None)
        without = replace(own, appended=tuple(p for p in own.appended if not p.outcomes_at))
        table = await asyncio.to_thread(store.datasets.get, own.name, own.number)
        times = await asyncio.to_thread(store.datasets.times_of, own)
        reading = ReadOptions.model_validate(reading_of(table), strict=False)
        with store.scratch.subfolder() as folder:
            moment = await asyncio.to_thread(
                take_outcomes, store.database, version.name, folder / "log"
            )
            work = partial(
                add_outcomes, files, times, before, version, request, self._settings, folder
            )
            added = await self._helpers.run(work)
            if added.part:
                addition = Addition(without, added.part, reading, moment)
                spec = await self._submitter.plan(request, None, version, addition)
            else:
                spec = await self._plan_again(request, version, own)
        spec.warnings[:0], spec.outcomes_at = added.warnings, moment
        return spec


def _with_corrections(store: Store, model: str, table: Revision, dataset: str) -> Revision:
    """The table with the model's corrected labels: a new revision of `dataset`, if it lacks any."""
    if not (wanted := store.corrections.bearing_on(model, table)):
        return table
    made = (part.corrections for part in reversed(files_of(table, store.blobs).parts))
    if next(filter(None, made), None) == wanted:
        return table
    about = store.datasets.get(table.name, table.number)
    with store.scratch.as_file(Corrections(corrections=wanted).model_dump_json().encode()) as file:
        summary = TableSummary.model_validate(dict(about))
        return store.datasets.append(dataset, table, PartFile(file), summary, model)
