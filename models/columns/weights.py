"""The `weight` column: how much each row counts."""

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.samples import Samples, effective_rows, fingerprints
from separatrix.models.messages import Notice
from separatrix.models.tables.table import Column, Table
from separatrix.models.wording import count_rows, listed, quoted

# Weights with a higher mean are more likely money, or the people that a row stands for.
MAX_MEAN_COUNT = 10
# A frequency table may have a higher one, up to this total. The SVM's work grows with it.
MAX_CASES = 1_000_000
# Its rows repeat if a column is left out, or another period's counts are appended.
MAX_REPEATS = 4
# Weights are warned of if they leave the rows worth less than this share of their number.
MIN_EFFECTIVE_SHARE = 0.05
# Relative to the heaviest row. The product of two such weights must not vanish.
_LIGHTEST = 1e-15


def read_weights(table: Table, column: Column, rows: Indices) -> Floats:
    """Those of these rows, each of which must have one."""
    weights = column.numbers()[0][rows]
    if len(bad := rows[~(np.isfinite(weights) & (weights >= 0))]):
        text = column.text()
        code = text.codes[bad[0]]
        cell = quoted(text.values[code]) if code >= 0 else "a gap"
        others = f" ({len(bad):,} rows have no such weight)" if len(bad) > 1 else ""
        message = (
            f"{table.locate(int(bad[0]))}, column {quoted(column.name)}: a weight must be a finite "
            f"number of 0 or more, not {cell}{others}"
        )
        raise InvalidInputError.at(["weight"], message)
    return weights


def with_mean(weights: Floats, mean: float) -> Floats:
    """In a unit in which their sums and squares neither overflow nor vanish."""
    floored = np.where(weights > 0, np.maximum(weights, weights.max() * _LIGHTEST), 0)
    return floored / (_mean(weights) / mean)


def as_counts(weights: Floats, samples: Samples) -> Floats:
    """How many rows each of the samples counts as.

    The penalty does not grow with the weights, so taken as they are, shares would leave a fit no
    freedom and survey weights no restraint. Both get a mean of 1. Between them lie counts, which
    stay as they are. Past those the mean sinks gradually, so that no new row changes it much.
    """
    mean = _mean(weights)
    counted = mean if mean <= MAX_MEAN_COUNT else MAX_MEAN_COUNT**2 / mean
    if frequency_cells(samples, weights) is not None:
        counted = max(counted, min(mean, MAX_CASES / len(samples)))
    return with_mean(weights, max(1, counted))


def _mean(weights: Floats) -> float:
    """Even if their sum would overflow."""
    largest = weights.max() or 1
    return float(largest * (weights / largest).mean())


def frequency_cells(samples: Samples, weights: Floats) -> Indices | None:
    """If the rows look like a frequency table, each one's cell: its combination of the features.

    There, cells with several classes bear most of the weight. Separate cases with few features
    share cells too, but a common cell then has many rows of one class.
    """
    cells = np.unique_inverse(fingerprints(samples.raw, samples.bags))[1]
    entries, rows = np.unique_counts(cells * len(samples.classes) + samples.y)
    is_mixed = np.bincount(entries // len(samples.classes))[cells] > 1
    is_counted = rows.max() <= MAX_REPEATS and _mean(weights * is_mixed) > _mean(weights) / 2
    return cells if is_counted else None


def check_weights(table: Table, name: str, rows: Indices, weights: Floats) -> list[Notice]:
    """One mistyped weight can outweigh the whole table."""
    if (worth := effective_rows(len(rows), weights)) >= MIN_EFFECTIVE_SHARE * len(rows):
        return []
    cause = (
        f"{name} is so uneven that the {len(rows):,} rows are worth only {worth:,.0f} equal ones, "
        f"and {table.locate(int(rows[weights.argmax()]))} alone bears "
        f"{weights.max() / weights.sum():.0%} of it; check the largest weights, or cap them"
    )
    return [Notice.of("uneven_weights", cause, column=name, effective_rows=worth)]


def usual_weight(column: Column) -> float:
    """The median of the positive weights, which is one of them, so that it reads as they do."""
    weights = column.numbers()[0]
    weights = np.sort(weights[weights > 0])
    return float(weights[len(weights) // 2]) if len(weights) else 1


def rows_with_weight(column: Column) -> Indices:
    """All but those whose weight is 0."""
    if not len(rows := np.flatnonzero(column.numbers()[0] != 0)):
        raise InvalidInputError.at(["weight"], f"weight: {quoted(column.name)} is 0 in every row")
    return rows


def about_weightless(column: Column, target: Column, kept: Indices) -> Notice:
    """Of the rows that are not `kept`, and of any class that has no others."""
    labels = target.text()
    rows = np.delete(np.arange(len(labels.codes)), kept)
    codes = np.setdiff1d(labels.codes[rows], [-1, *np.unique(labels.codes[kept])])
    lost = [labels.values[code] for code in codes if labels.values[code] not in labels.missing]
    cause = f"{count_rows(rows)} with a weight of 0 left out"
    if lost:
        cause += f", among them every row of {listed([quoted(label) for label in lost], 5)}"
    return Notice.of("weightless_rows", cause, column=column.name, rows=len(rows))
