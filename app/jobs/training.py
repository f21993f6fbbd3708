"""What the training process does. It writes files and returns; its parent publishes them."""

import time
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from separatrix.app.inference.evaluating import read_stored
from separatrix.app.jobs.spec import JobSpec, Trained
from separatrix.app.releases.comparing import Findings
from separatrix.app.releases.gate import Proposal
from separatrix.app.releases.rivals import StoredRival
from separatrix.app.settings import Settings
from separatrix.app.store.scratch import scratch_root
from separatrix.models.artifact import Predictor, write_artifact
from separatrix.models.columns.survey import survey
from separatrix.models.parallel.processes import tell_parent
from separatrix.models.progress import Progress
from separatrix.models.training.data import TrainingData, prepare
from separatrix.models.training.embedding import ENCODING_SHARE, with_vectors
from separatrix.models.training.model import fit_model
from separatrix.models.tuning.tasks import RunTasks, run_here


def run_job(
    spec: JobSpec, rivals: dict[str, StoredRival | None], folder: Path, settings: Settings
) -> list[Trained]:
    """`rivals` has the live version of each model, if it has one."""
    deadline = time.monotonic() + spec.time_limit
    tell_parent(("reading", 0.0))
    data, stored = _training_data(spec, settings), spec.data
    source: dict[str, object] = {
        "dataset": stored.name,
        "revision": stored.number,
        "sha256": stored.sha256,
    }
    # These may have been swapped since the dry run, if the positive class changed.
    source |= {"increasing": spec.roles.increasing, "decreasing": spec.roles.decreasing}
    data = replace(data, warnings=spec.warnings + data.warnings)
    results, progress = [], Progress(lambda *note: tell_parent(note))
    if spec.plans[0].request.embedding:
        rival, table = rivals[spec.plans[0].name], read_stored(stored, settings)
        encoding, limits = progress.part(0, ENCODING_SHARE, "encoding"), settings.table_limits()
        live = rival.card(settings) if rival else None
        data = with_vectors(data, table, settings.embedding_model, limits, encoding, live)
        progress = progress.part(ENCODING_SHARE, 1)
    for index, plan in enumerate(spec.plans):
        step = progress.step(index, len(spec.plans))
        data = replace(data, origin=data.origin.model_copy(update=source | {"recipe": plan.recipe}))
        live = rival.card(settings) if (rival := rivals[plan.name]) else None
        with _task_runner(settings) as run:
            artifact = fit_model(data, plan.request, deadline - time.monotonic(), step, run, live)
        findings, asked = Findings(), plan.request
        if rival:
            step.part(1, 1, "comparing")(1)
            findings = rival.examine(Predictor(artifact), settings, spec.data, spec.holdout)
        new = Proposal(
            artifact.card, asked.promote, asked.min_score, asked.expected_version, findings
        )
        results.append(Trained(new, folder / f"{index}.zip"))
        with results[-1].file.open("wb") as file:
            write_artifact(artifact, file, with_encoder=False)
    return results


def _training_data(spec: JobSpec, settings: Settings) -> TrainingData:
    """The dry run's result. On another host, or after a restart, the table is read again."""
    if spec.parsed:
        path = scratch_root(settings) / spec.parsed
        with suppress(FileNotFoundError), path.open("rb") as file:
            path.unlink()
            return TrainingData.load(file)
    table = read_stored(spec.data, settings)
    return prepare(table, survey(table), spec.roles, settings.table_limits())


def _task_runner(settings: Settings) -> AbstractContextManager[RunTasks]:
    if settings.dask_scheduler is None:
        return nullcontext(run_here)
    from separatrix.app.jobs.dask import tasks_on

    return tasks_on(settings.dask_scheduler.get_secret_value())
