"""From a request to a job that can be queued: naming, inheriting, checking and storing."""

import asyncio
import re
import unicodedata
import zlib
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PureWindowsPath

from separatrix.app.errors import NotFoundError
from separatrix.app.jobs.dry_run import DryRun, dry_run, iris_csv, summarise
from separatrix.app.jobs.recipe import blaming_inheritance, inheriting, reading_of, recorded_recipe
from separatrix.app.jobs.spec import JobSpec, ModelPlan
from separatrix.app.releases.promoting import Releases
from separatrix.app.settings import Settings
from separatrix.app.store.revision import Revision
from separatrix.app.store.scratch import scratch_root
from separatrix.app.store.store import Store
from separatrix.app.store.tables import TableFiles, files_of
from separatrix.app.workers.pool import ProcessPool
from separatrix.models.columns.origin import Origin
from separatrix.models.columns.roles import Previous, Roles
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.matching import column_matcher
from separatrix.models.fields import NAME_PATTERN
from separatrix.models.messages import Notice, calling, setting
from separatrix.models.records import Label
from separatrix.models.tables.append import PartFile
from separatrix.models.tables.cells import normalized
from separatrix.models.tables.options import ReadOptions
from separatrix.models.training.options import params_by_algorithm
from separatrix.models.wording import listed, quoted
from separatrix.schemas.records import Dataset, TableSummary, Version
from separatrix.schemas.requests import TrainRequest

IRIS = "iris"
IRIS_TARGET = "species"
_NO_TABLE = "no file or dataset was sent, so the table is Iris"
MUCH_SMALLER = 0.5
BUILT_IN_NAMES = (IRIS, "softmax", "svm")


@dataclass(frozen=True)
class Upload:
    content: bytes | Path
    filename: str | None

    def default_name(self, otherwise: str | None = None) -> str:
        # A Windows path object splits on both kinds of slash.
        stem = PureWindowsPath(re.sub(r"(?i)\.gz$", "", self.filename or "")).stem
        plain = "".join(c for c in normalized("NFKD", stem) if not unicodedata.combining(c))
        name = re.sub(r"[^a-z0-9_]+", "-", plain.lower())[:50].strip("-_")
        if any(letter.isalpha() and not letter.isascii() for letter in plain):
            # Without the hash, all names in another script would become the same name.
            name = f"{name or 'upload'}-{zlib.crc32(plain.encode()):08x}"
        name = name or otherwise or "upload"
        return f"{name}-upload" if name in BUILT_IN_NAMES else name


@dataclass(frozen=True)
class Addition:
    """Rows to append to a stored table. `reading` is how they were read, kept for later files."""

    to: Revision
    part: PartFile
    reading: ReadOptions
    outcomes_at: float | None = None


class Submitter:
    def __init__(self, store: Store, helpers: ProcessPool, settings: Settings) -> None:
        self._store = store
        self._helpers = helpers
        self._settings = settings

    async def add_dataset(self, upload: Upload, name: str | None, reading: ReadOptions) -> Dataset:
        work = partial(summarise, upload.content, reading, self._settings)
        summary = await self._helpers.read(upload.content, work)
        name = name or upload.default_name()
        added = await asyncio.to_thread(self._store_dataset, name, upload.content, summary)
        return await asyncio.to_thread(self._store.datasets.get, name, added.number)

    async def open(self, dataset: str, revision: int | None = None) -> TableFiles:
        """A stored data set's files."""
        stored = await self.find(dataset, revision)
        return await asyncio.to_thread(files_of, stored, self._store.blobs)

    async def plan(
        self,
        request: TrainRequest,
        upload: Upload | None = None,
        repeats: Version | None = None,
        addition: Addition | None = None,
    ) -> JobSpec:
        """Settle and check a request. An upload is stored only once it has passed.

        `repeats` is the version of a retraining. An `addition` stands in place of an upload.
        """
        check_source(request, upload)
        dataset = upload.default_name(request.name) if upload else request.dataset
        if (upload or addition) and repeats and repeats.origin:
            dataset = dataset_to_continue(repeats.name, repeats.origin)
        name = request.name or (dataset if dataset != IRIS else None)
        earlier = repeats or await asyncio.to_thread(
            self._store.registry.current_version, name or ""
        )
        asked = request
        if earlier and not repeats:
            recipe = await asyncio.to_thread(recorded_recipe, earlier, self._store)
            request = inheriting(request, recipe, bool(upload))
        with blaming_inheritance(asked, request):
            return await self._plan(request, upload, name, dataset, earlier, addition)

    async def _plan(
        self,
        request: TrainRequest,
        upload: Upload | None,
        name: str | None,
        dataset: str | None,
        earlier: Version | None,
        addition: Addition | None,
    ) -> JobSpec:
        holdout = await self.find(request.holdout) if request.holdout else None
        previous = earlier.origin if earlier else None
        plans = _plans(request, name)
        if (request.min_score or 0) > 1 and request.metric != "log_loss":
            cause = f"{request.metric or 'accuracy'} is at most 1, so no score is good enough"
            share = float(f"{(request.min_score or 0) / 100:g}")
            raise InvalidInputError.at(
                ["min_score"], cause, setting("min_score", share, "for a percentage")
            )
        releases = Releases(self._store.registry)
        for plan in plans:
            await asyncio.to_thread(releases.require_live, plan.name, request.expected_version)

        stored = None
        warnings: list[Notice] = []
        if upload:
            files = TableFiles(upload.content, request)
        elif addition:
            files = await asyncio.to_thread(files_of, addition.to, self._store.blobs)
            files = replace(files, parts=(*files.parts, addition.part))
        else:
            if dataset or not (name and previous):
                stored = await self.find(dataset or IRIS, request.revision)
            else:
                stored, warnings = await self._inherited(name, previous)
            files = await asyncio.to_thread(files_of, stored, self._store.blobs)
        is_implicit_iris = not dataset and stored and stored.name == IRIS
        parsed = self._store.scratch.name_parsed_table()
        save_as = scratch_root(self._settings) / parsed
        follows = _to_follow(earlier, request.clear or [])
        work = partial(dry_run, files, request, follows, self._settings, bool(upload), save_as)
        try:
            helpers = self._helpers
            checked = await (helpers.run(work) if files.parts else helpers.read(files.source, work))
        except InvalidInputError as error:
            if not (is_implicit_iris and error.is_at("target")):
                raise
            raise error.adding(_NO_TABLE) from None
        usual_target = previous.target if previous else IRIS_TARGET
        if is_implicit_iris and checked.roles.target != usual_target:
            cause = f"{_NO_TABLE}, whose target is {usual_target}"
            on_purpose = setting("dataset", IRIS, "to predict another of its columns")
            raise InvalidInputError.at(["target"], cause, setting("file"), on_purpose)
        if holdout:
            held = await asyncio.to_thread(self._store.datasets.get, holdout.name, holdout.number)
            if column_matcher([c.name for c in held.columns]).find(checked.roles.target) is None:
                message = f"holdout: {holdout.name} has no column {quoted(checked.roles.target)}"
                raise InvalidInputError.at(["holdout"], message)
        if addition:
            checked.summary.options = addition.reading.reading_given()
            append = partial(self._store.datasets.append, str(dataset), addition.to, addition.part)
            stored = await asyncio.to_thread(
                append, checked.summary, str(name), addition.outcomes_at
            )
        elif stored is None:
            stored = await asyncio.to_thread(
                self._store_dataset, str(dataset), files.source, checked.summary, name
            )
        elif name and stored.name != IRIS:
            await asyncio.to_thread(self._store.datasets.reserve, stored, name)

        roles = _turned(request, earlier, checked)
        table = await asyncio.to_thread(self._store.datasets.get, stored.name, stored.number)
        for plan in plans:
            plan.request.positive = _positive(request, earlier, checked)
            as_read = dict.fromkeys(ReadOptions.model_fields) | reading_of(table)
            plan.recipe = plan.request.using(**as_read).recorded(roles)
        if stored.name != IRIS:
            warnings += await asyncio.to_thread(self._warnings, plans[0].name, table, roles)
        elif request.target is not None and not (dataset or previous):
            warnings.append(Notice.of("iris_used", _NO_TABLE))
        if earlier and table.rows < MUCH_SMALLER * earlier.rows:
            before = f"version {earlier.version} had {earlier.rows:,}"
            cause = f"the table has {table.rows:,} rows, and {before}"
            # The version is named, since the one with few rows may be live by then.
            route = f"POST /models/{name}/retrain?append=true&version={earlier.version}"
            appending = calling(route, "to add to those")
            warnings.append(Notice.of("fewer_rows", cause, appending, rows=table.rows))
        time_limit = min(request.time_limit or self._settings.time_limit, self._settings.time_limit)
        return JobSpec(
            data=stored,
            roles=roles,
            plans=plans,
            warnings=warnings,
            time_limit=time_limit,
            holdout=holdout,
            parsed=parsed,
            appends=bool(addition),
            builds_on=previous.sha256 if previous and not dataset else None,
        )

    async def find(self, dataset: str, revision: int | None = None) -> Revision:
        """A stored data set. Iris is always there: it is stored when it is first missed."""
        try:
            return await asyncio.to_thread(self._store.datasets.revision, dataset, revision)
        except NotFoundError:
            if dataset != IRIS or revision:
                raise
        content = await self._helpers.run(iris_csv, retire=True)
        summary = summarise(content, ReadOptions(), Settings.model_construct())
        return await asyncio.to_thread(self._store_dataset, IRIS, content, summary, only_first=True)

    async def _inherited(self, name: str, previous: Origin) -> tuple[Revision, list[Notice]]:
        newest = await self.find(previous.dataset)
        own = await asyncio.to_thread(self._store.datasets.latest_for, name, previous)
        if own.sha256 == newest.sha256:
            return own, []
        cause = f"{newest} is another model's or version's, so revision {own.number} was used"
        return own, [
            Notice.of("older_revision", cause, setting("dataset", own.name, "to take the newest"))
        ]

    def _store_dataset(
        self,
        name: str,
        content: bytes | Path,
        summary: TableSummary,
        for_model: str | None = None,
        only_first: bool = False,
    ) -> Revision:
        with self._store.scratch.as_file(content) as file:
            datasets = self._store.datasets
            return datasets.add(name, file, summary, for_model=for_model, only_first=only_first)

    def _warnings(self, name: str, summary: Dataset, roles: Roles) -> list[Notice]:
        # The stored warnings, since a second reading is given the guesses and reports none.
        warnings = summary.warnings + roles.warnings()
        origins = self._store.registry.live_origins()
        ours = (roles.target, {column.name for column in summary.columns})
        twins = [other for other, o in origins.items() if (o.target, set(o.columns)) == ours]
        if twins and name not in origins:
            cause = f"this new model has the same columns and target as {listed(twins, 3)}"
            remedy = setting("name", twins[0], "to make a new version of that instead")
            warnings.append(Notice.of("similar_model", cause, remedy, models=twins))
        return warnings


def dataset_to_continue(name: str, origin: Origin) -> str:
    """A retraining's table is the next revision of the model's own, whatever its file is called."""
    is_own = origin.sha256 and origin.dataset != IRIS and re.fullmatch(NAME_PATTERN, origin.dataset)
    return origin.dataset if is_own else Upload(b"", f"{name}.csv").default_name()


def _to_follow(earlier: Version | None, cleared: list[str]) -> Previous | None:
    """The earlier version's date order and gap words apply to the new table, unless cleared."""
    if not (previous := earlier and earlier.as_previous()):
        return None
    empty: dict[str, object] = {"day_first": None, "missing_values": []}
    update = {name: value for name, value in empty.items() if name in cleared}
    return replace(previous, origin=previous.origin.model_copy(update=update))


def _positive(request: TrainRequest, earlier: Version | None, checked: DryRun) -> Label | None:
    """Keep the earlier positive class. The default is the rarer one, which new rows may change."""
    is_open = request.positive is None and "positive" not in (request.clear or ())
    if is_open and earlier and earlier.origin and earlier.origin.target == checked.roles.target:
        has_turned = checked.positive not in (None, earlier.positive)
        if has_turned and earlier.positive in checked.classes:
            return earlier.positive
    return request.positive


def _turned(request: TrainRequest, earlier: Version | None, checked: DryRun) -> Roles:
    """Inherited constraints keep their meaning: what raised one class lowers the other."""
    roles = checked.roles
    if not (earlier and earlier.origin and earlier.origin.target == roles.target):
        return roles
    is_pinned = request.positive is None and _positive(request, earlier, checked) is not None
    if is_pinned or checked.positive == earlier.positive or earlier.positive not in checked.classes:
        return roles
    increasing, decreasing = list[str](), list[str]()
    (decreasing if request.increasing is None else increasing).extend(roles.increasing)
    (increasing if request.decreasing is None else decreasing).extend(roles.decreasing)
    return replace(roles, increasing=increasing, decreasing=decreasing)


def check_source(request: TrainRequest, upload: Upload | None) -> None:
    if upload and request.dataset:
        raise InvalidInputError.at(["dataset"], "send either a file or dataset, not both")
    if request.revision and not request.dataset:
        raise InvalidInputError.at(["revision"], "revision needs dataset")
    reading = [name for name in ReadOptions.model_fields if getattr(request, name) is not None]
    if reading and not upload:
        message = f"{reading[0]} says how to read an upload; send it together with the file"
        raise InvalidInputError.at([reading[0]], message)


def _plans(request: TrainRequest, name: str | None) -> list[ModelPlan]:
    """With no name, this is Iris, where each algorithm has a model of its own name."""
    algorithms = list(params_by_algorithm(request))
    if name or request.algorithm:
        chosen = {name or str(request.algorithm): request.algorithm or "auto"}
    else:
        chosen = {algorithm: algorithm for algorithm in algorithms}
    return [
        ModelPlan(name=model, request=request.model_copy(update={"algorithm": algorithm}))
        for model, algorithm in chosen.items()
    ]
