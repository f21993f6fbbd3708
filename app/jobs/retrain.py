"""From a request to retrain a model to a job that can be queued."""

import asyncio
from functools import partial

from separatrix.app.errors import NotFoundError
from separatrix.app.jobs.dry_run import append_rows
from separatrix.app.jobs.recipe import inheriting, recorded_recipe
from separatrix.app.jobs.spec import JobSpec
from separatrix.app.jobs.submit import Submitter, Upload, check_source
from separatrix.app.settings import Settings
from separatrix.app.store.revision import Revision
from separatrix.app.store.store import Store
from separatrix.app.workers.pool import ProcessPool
from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import Notice
from separatrix.models.tables.options import ReadOptions
from separatrix.schemas.records import Version
from separatrix.schemas.requests import RetrainRequest, TrainRequest


class Retrainer:
    def __init__(
        self, submitter: Submitter, store: Store, helpers: ProcessPool, settings: Settings
    ) -> None:
        self._submitter, self._store = submitter, store
        self._helpers, self._settings = helpers, settings

    async def plan(self, name: str, request: RetrainRequest, upload: Upload | None) -> JobSpec:
        """As `Submitter.plan`, with the whole recipe of a version."""
        if request.name not in (None, name):
            raise InvalidInputError.at(["name"], "name contradicts the name in the path")
        model = await asyncio.to_thread(self._store.registry.detail, name, 1)
        number = request.version or model.live_version or model.versions[-1].version
        version = await asyncio.to_thread(self._store.registry.version, name, number)
        recipe = await asyncio.to_thread(recorded_recipe, version, self._store)
        repeated = inheriting(request, recipe, bool(upload)).using(name=name)
        assert version.origin
        own = await asyncio.to_thread(self._store.datasets.trained_on, version.origin)
        passed_over = await asyncio.to_thread(self._newer_revision, version, own)
        if request.append:
            spec = await self._plan_with_added_rows(repeated, upload, version, own)
        elif own and not (upload or request.dataset or request.revision):
            repeated = repeated.using(dataset=own.name, revision=own.number)
            spec = await self._submitter.plan(repeated, None, version)
        else:
            return await self._plan_with_new_table(repeated, upload, version, request.sheet)
        spec.warnings += passed_over
        return spec

    def _newer_revision(self, version: Version, own: Revision | None) -> list[Notice]:
        if not (own and version.origin and own.name == version.origin.dataset):
            return []
        newest = self._store.datasets.revision(own.name)
        if newest.sha256 == own.sha256:
            return []
        message = (
            f"this started from version {version.version}'s own table, and not from {newest}, "
            f"which is newer; dataset={own.name} takes that"
        )
        return [Notice(code="older_revision", message=message)]

    async def _plan_with_new_table(
        self, repeated: TrainRequest, upload: Upload | None, version: Version, sheet: str | None
    ) -> JobSpec:
        try:
            return await self._submitter.plan(repeated, upload, version)
        except InvalidInputError as error:
            is_recovered = version.origin and version.origin.recipe is None and not sheet
            if not (is_recovered and error.is_at("sheet")):
                raise
        # Format 1 did not record whether a workbook's only sheet was asked for by name.
        return await self._submitter.plan(repeated.using(sheet=None), upload, version)

    async def _plan_with_added_rows(
        self, request: TrainRequest, upload: Upload | None, version: Version, old: Revision | None
    ) -> JobSpec:
        origin = version.origin
        assert origin
        check_source(request, upload)
        if not (upload or request.dataset):
            raise InvalidInputError.at(["append"], "append needs a file or dataset of new rows")
        if not old:
            raise NotFoundError(
                f"the table that version {version.version} was trained on is not stored here, so "
                "there is nothing to append to; send all the rows, without append"
            )
        given = ReadOptions.model_validate(request.reading_given())
        if upload:
            source, reading = upload.content, given
        else:
            source, reading = await self._submitter.open(str(request.dataset), request.revision)
        needed = {origin.target, *(feature.name for feature in version.features)}
        with self._store.scratch.subfolder() as folder:
            file = folder / "table"
            work = partial(append_rows, old, origin, needed, source, reading, self._settings, file)
            together, warnings = await self._helpers.run(work)
            request = request.using(**dict(together), dataset=None, revision=None)
            spec = await self._submitter.plan(request, Upload(file, None), version, given)
        spec.warnings[:0] = warnings
        return spec
