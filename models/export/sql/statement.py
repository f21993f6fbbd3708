"""The whole statement: from scores to probabilities, the predicted class, and their names."""

import re
from collections.abc import Collection, Sequence
from itertools import count

import numpy as np

from separatrix.models.artifact import Predictor
from separatrix.models.basis.inputs import Inputs
from separatrix.models.errors import InvalidInputError
from separatrix.models.export.sql.dialects import ENGINES, TRANSLATED
from separatrix.models.export.sql.engine import Engine, Plan
from separatrix.models.export.sql.inputs import Row
from separatrix.models.export.sql.query import Query, case, joined
from separatrix.models.export.sql.scores import linear_scores
from separatrix.models.messages import setting
from separatrix.models.pipeline import LEAST_PROBABILITY, Pipeline
from separatrix.models.softmax.model import SoftmaxModel
from separatrix.models.svm.model import SVMModel
from separatrix.models.svm.pairs import MAX_LOG_ODDS, MIN_PROBABILITY, Pairs
from separatrix.models.wording import quoted

# PostgreSQL raises an underflow error for EXP of a lower number.
_LEAST_EXPONENT = -690
_PART_OF_TABLE = r'"(?:[^"]|"")+"(?=\.|\Z)|[^.]+'


def statement(model: Predictor, table: str, dialect: str) -> str:
    sql, parts = (ENGINES | TRANSLATED)[dialect], _parts_of_table(table)
    card, pipeline = model.card, model.pipeline
    _require_distinct_columns(sql, [feature.name for feature in card.features], dialect)
    query = Query(sql, [*parts, *model.columns])
    row = Row(query, card.features, model.origin.decimal)
    room = max(0, sql.most_columns - len(card.features) - 4 * len(card.classes) - 200)
    members = [
        _member(query, row, each, room // len(pipeline.members)) for each in pipeline.members
    ]
    shares = _blend(query, members, pipeline.weight) if pipeline.partner else members[0]

    labels = [sql.label(label) for label in card.classes]
    best = query.let(sql.greatest(shares))
    label = case([(f"{share} = {best}", it) for share, it in zip(shares, labels, strict=True)])
    names, results = ["prediction"], []
    if pipeline.classifier.has_probabilities:
        names += [f"probability_{label}" for label in card.classes]
        results = shares
        if (cutoff := pipeline.cutoff) and cutoff.threshold is not None:
            reached = f"{shares[cutoff.positive]} >= {sql.number(cutoff.threshold)}"
            label = case([(reached, labels[cutoff.positive])], labels[1 - cutoff.positive])
    results = [query.let(case([(row.is_readable, each)])) for each in (label, *results)]
    stages = query.stages(results)
    if max(len(stage.values) + len(stage.kept) for stage in stages) > sql.most_columns:
        cause = f"this model needs more than the {sql.most_columns:,} columns that {dialect} allows"
        raise InvalidInputError.at(["dialect"], cause, setting("ignore", None, "to train on fewer"))
    outputs = dict(zip(map(sql.name, _free_names(sql, names, model.columns)), results, strict=True))
    first = query.column(card.features[0].name)
    text = sql.select(Plan(".".join(map(sql.name, parts)), first, stages, outputs))
    if dialect in ENGINES:
        return text
    import sqlglot

    return sqlglot.transpile(text, "duckdb", dialect, unsupported_level=sqlglot.ErrorLevel.RAISE)[0]


def _member(query: Query, row: Row, member: Pipeline, room: int) -> list[str]:
    """Each class's probability, or its votes in an SVM that has no probabilities."""
    basis, model = member.basis, member.classifier
    assert isinstance(model, SoftmaxModel | SVMModel)
    inputs = basis.inputs if basis else Inputs(member.preprocessor, np.empty(0, np.intp), {})
    coef, intercept = model.coef * (basis.terms.weights if basis else 1), model.intercept
    if isinstance(model, SVMModel) and model.calibration is not None:
        slopes, offsets = model.calibration
        coef, intercept = coef * slopes[:, None], intercept * slopes + offsets
    rules = basis.terms.rules() if basis else None
    scores = linear_scores(query, row.columns(inputs), rules, coef, intercept, room)
    if isinstance(model, SoftmaxModel):
        return _softmax(query, [query.engine.number(0), *scores] if len(scores) == 1 else scores)
    pairs = Pairs(model.n_classes)
    return (
        _couple(query, pairs, scores) if model.has_probabilities else _votes(query, pairs, scores)
    )


def _softmax(query: Query, scores: Sequence[str]) -> list[str]:
    sql = query.engine
    top, least = query.let(sql.greatest(scores)), sql.number(_LEAST_EXPONENT)
    return _normalised(query, [f"EXP({sql.greatest([f'{it} - {top}', least])})" for it in scores])


def _normalised(query: Query, values: Sequence[str]) -> list[str]:
    values = [query.let(value) for value in values]
    total = query.let(joined("+", values))
    return [query.let(f"{value} / {total}") for value in values]


def _blend(query: Query, members: Sequence[Sequence[str]], weight: float) -> list[str]:
    sql = query.engine

    def part(probability: str, share: float) -> str:
        bounded = sql.greatest([probability, sql.number(LEAST_PROBABILITY)])
        return f"{sql.number(share)} * LN({bounded})"

    pairs = zip(*members, strict=True)
    return _normalised(query, [f"EXP({part(a, weight)} + {part(b, 1 - weight)})" for a, b in pairs])


def _votes(query: Query, pairs: Pairs, decisions: Sequence[str]) -> list[str]:
    votes: list[list[str]] = [[] for _ in range(pairs.n_classes)]
    for winner, loser, decision in zip(pairs.positive, pairs.negative, decisions, strict=True):
        wins = f"{decision} {'>' if pairs.n_classes == 2 else '>='} 0"
        votes[winner].append(case([(wins, "1")], "0"))
        votes[loser].append(case([(wins, "0")], "1"))
    return [query.let(joined("+", own)) for own in votes]


def _couple(query: Query, pairs: Pairs, log_odds: Sequence[str]) -> list[str]:
    """As `Pairs.couple`. Its equations are positive definite, so they need no pivoting."""
    sql, let, k = query.engine, query.let, pairs.n_classes
    beaten = {}
    for i, j, value in zip(pairs.positive.tolist(), pairs.negative.tolist(), log_odds, strict=True):
        odds = let(f"EXP({sql.clip(value, -MAX_LOG_ODDS, MAX_LOG_ODDS)})")
        beaten[i, j], beaten[j, i] = let(f"1 / (1 + {odds})"), let(f"{odds} / (1 + {odds})")
    if k == 2:
        return [beaten[1, 0], beaten[0, 1]]

    def entry(i: int, j: int) -> str:
        if i != j:
            return let(f"1 - {beaten[i, j]} * {beaten[j, i]}")
        squares = [f"{beaten[i, o]} * {beaten[i, o]}" for o in range(k) if o != i]
        return let(joined("+", ["1", *squares]))

    # The last column is the right-hand side.
    system = [[*(entry(i, j) for j in range(k)), sql.number(1)] for i in range(k)]
    for column in range(k):
        pivot = system[column]
        for own in system[:column] + system[column + 1 :]:
            for j in range(column + 1, k + 1):
                own[j] = let(f"{own[j]} - {own[column]} / {pivot[column]} * {pivot[j]}")
    least = sql.number(MIN_PROBABILITY)
    solved = [sql.greatest([f"{own[k]} / {own[i]}", least]) for i, own in enumerate(system)]
    return _normalised(query, solved)


def _parts_of_table(table: str) -> list[str]:
    parts = re.findall(_PART_OF_TABLE, table)
    if not parts or ".".join(parts) != table:
        message = f"table must be a name such as rows or sales.customers, not {quoted(table)}"
        raise InvalidInputError.at(["table"], message)
    is_quoted = re.compile(r'"(?:[^"]|"")+"').fullmatch
    return [part[1:-1].replace('""', '"') if is_quoted(part) else part for part in parts]


def _shortened(sql: Engine, name: str, ending: str = "") -> str:
    """As the engine keeps it."""
    most = sql.longest_name and sql.longest_name - len(ending)
    return name.encode()[:most].decode(errors="ignore") + ending


def _require_distinct_columns(sql: Engine, names: Sequence[str], dialect: str) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.setdefault(_shortened(sql, name), name)) != name:
            cause = (
                f"{dialect} keeps only {sql.longest_name} bytes of a name, and so cannot tell "
                f"{quoted(other)} from another column; train with shorter names"
            )
            raise InvalidInputError.at(["dialect"], cause)


def _free_names(sql: Engine, wanted: Sequence[str], columns: Collection[str]) -> list[str]:
    """Each name, with `_2` or the like if the engine could not tell it from another column's."""
    taken, names = {_shortened(sql, name).lower() for name in columns}, []
    for name in wanted:
        options = (_shortened(sql, name, f"_{n}" if n > 1 else "") for n in count(1))
        names.append(next(option for option in options if option.lower() not in taken))
        taken.add(names[-1].lower())
    return names
