"""The whole of training, as the service's jobs and Python callers both run it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike, fspath
from typing import Any

from separatrix.models.artifact import Artifact, Predictor
from separatrix.models.artifact.card import BlendMember, Card
from separatrix.models.artifact.threshold import with_confidence
from separatrix.models.columns.roles import assign_roles
from separatrix.models.columns.survey import survey
from separatrix.models.errors import InvalidInputError
from separatrix.models.evaluation.main_words import main_words
from separatrix.models.evaluation.segments import break_down
from separatrix.models.pipeline import PARAMS, Configuration
from separatrix.models.progress import Progress
from separatrix.models.recipe import DEFAULT_ENCODER, Recipe, Trait, options_with
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.read import read_table
from separatrix.models.tables.table import Table
from separatrix.models.training.constraints import constrained
from separatrix.models.training.data import TrainingData, prepare
from separatrix.models.training.embedding import (
    ENCODING_SHARE,
    require_encoders,
    suggest_embedding,
    with_vectors,
)
from separatrix.models.training.fit import train
from separatrix.models.training.options import goal_of
from separatrix.models.training.provenance import checksum_of, software_versions
from separatrix.models.tuning.tasks import RunTasks, run_here
from separatrix.models.wording import validate_options


def train_model(
    table: Table | bytes | str | PathLike[str], progress: Progress | None = None, /, **options: Any
) -> Predictor:
    """Train a classifier on a table, in this process.

    The same table, options and seed give the same model as the service's `/train`.

    Args:
        table: A path, a file's bytes, or the result of `read_table`.
        progress: Is told how far the work is.
        **options: The fields of `Recipe`, such as `target`. By default
            both algorithms are tuned, and the better or a blend is kept. `embedding` may also be
            an encoder's folder, or its name on the Hugging Face hub.

    Returns:
        The model. Its `card` has the held-out scores and any warnings.

    Raises:
        InvalidInputError: The table or an option allows no model. The message says why.
        TooLargeError: The table is past the default `Limits`.

    Example:
        >>> train_model("churn.csv", target="Churn").save("churn.zip")
    """
    for name in sorted(options.keys() & options_with(Trait.SERVICE)):
        raise InvalidInputError.at([name], f"{name} is for a training in the service")
    source = DEFAULT_ENCODER
    if isinstance(options.get("embedding"), str | PathLike):
        source, options["embedding"] = fspath(options["embedding"]), True
    given = validate_options(Recipe, options | {"algorithm": options.get("algorithm") or "auto"})
    if given.embedding:
        require_encoders()
    as_given = table
    if not isinstance(table, Table):
        table = read_table(table, given)
    checksum = checksum_of(as_given)
    summaries = survey(table)
    roles = assign_roles(table, summaries, given, None)
    data = prepare(table, summaries, roles, Limits())
    data.warnings[:0] = [*table.notices, *roles.warnings()]
    if given.embedding:
        progress = progress or Progress()
        encoding = progress.part(0, ENCODING_SHARE, "encoding")
        data = with_vectors(data, table, source, Limits(), encoding)
        progress = progress.part(ENCODING_SHARE, 1)
    origin = data.origin.model_copy(update={"recipe": given.recorded(roles), "checksum": checksum})
    artifact = fit_model(replace(data, origin=origin), given, progress=progress)
    # `refitted` would keep the whole table in memory.
    return Predictor(replace(artifact, evidence=replace(artifact.evidence, refitted=None)))


def fit_model(
    data: TrainingData,
    options: Recipe,
    time_limit: float = math.inf,
    progress: Progress | None = None,
    run: RunTasks = run_here,
    live: Card | None = None,
) -> Artifact:
    """Search, validate and fit. `run` does the search's tasks, which try the settings of `live`."""
    goal = goal_of(options, data.samples, time_limit, data.splitter)
    samples, goal = constrained(data.samples, goal, data.origin, options)
    if live:
        members: Sequence[Card | BlendMember] = live.blend or [live]
        tried = [
            Configuration(PARAMS[m.algorithm].model_validate(m.params), basis=m.basis)
            for m in members
        ]
        goal = replace(goal, live=tried)
    artifact = train(samples, goal, progress, run, data.suspects)
    advice = suggest_embedding(artifact.card) if options.embedding is None else []
    evidence = artifact.evidence
    assert evidence.held_out
    assert evidence.held_out_rows is not None
    segments = [each.take(evidence.held_out_rows) for each in data.segments]
    about_rows = {
        "weight": data.origin.weight,
        "segments": break_down(evidence.held_out, segments, goal.metric),
    }
    about_table = {
        "main_words": main_words(artifact.pipeline, data.samples),
        "metrics": artifact.card.metrics.model_copy(update=about_rows),
        "ignored": data.ignored,
        "software": software_versions(with_encoder=data.encoder is not None),
        "warnings": [*data.warnings, *artifact.card.warnings, *advice],
        "origin": data.origin.model_copy(
            update={"algorithm": options.algorithm, "metric": options.metric}
        ),
    }
    rows = data.table_rows[evidence.held_out_rows]
    evidence = replace(evidence, held_out_rows=rows, segments=segments)
    card = artifact.card.model_copy(update=about_table)
    if data.encoder:
        card = card.with_encoder(data.encoder)
    return with_confidence(Artifact(card, artifact.pipeline, evidence), options.target_accuracy)
