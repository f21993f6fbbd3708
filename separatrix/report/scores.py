"""The report's sections on how a model was scored, and how well it did."""

import heapq
import json
from collections.abc import Mapping
from xml.etree.ElementTree import Element

from separatrix.models.artifact.card import Card
from separatrix.models.columns.origin import Origin
from separatrix.models.evaluation.metrics import Breakdown, Segment
from separatrix.models.recipe import ThresholdOptions
from separatrix.report.charts import SHARES, line_chart
from separatrix.report.markup import Content, Fact, facts, note, section, table, tag

MOST_CANDIDATES = 10
MOST_CLASSES_IN_A_MATRIX = 8
MOST_MISTAKES = 15

METRICS = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "f1": "F1",
    "roc_auc": "ROC AUC",
    "log_loss": "Log loss",
}
_RATES = {
    "error_rate": "Errors",
    "actual_rate": "Actually positive",
    "positive_rate": "Predicted positive",
    "false_positive_rate": "False positives",
    "false_negative_rate": "False negatives",
}
_ABSENT = "\N{EN DASH}"


def settings(values: Mapping[str, object]) -> str:
    return ", ".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in values.items())


def _score(value: float | None) -> str:
    return _ABSENT if value is None else f"{value:.3f}"


def _interval(ends: list[float] | None) -> str:
    return " to ".join(map(_score, ends)) if ends else _ABSENT


def validation(card: Card, origin: Origin) -> Element:
    def split_by(option: str) -> str | None:
        found = card.held_out_by.get(option)
        chosen = f"{found}, which no option named: this split scored clearly lower"
        return chosen if found else getattr(origin, option)

    metrics, on_training = card.metrics, card.metrics.train_accuracy
    pairs = [
        ("Method", metrics.method),
        ("Rows scored", f"{metrics.rows:,}"),
        ("Groups kept whole", split_by("group")),
        ("Later rows scored, by", split_by("time")),
        ("Copies of a row kept together", "yes" if "copies" in card.held_out_by else None),
        ("Accuracy on training rows", None if on_training is None else _score(on_training)),
    ]
    return section("Validation", facts(pairs), *_search(card))


def _search(card: Card) -> list[Element]:
    tried = card.leaderboard
    if len(tried) < 2:
        return []
    rows = []
    for entry in tried[:MOST_CANDIDATES]:
        rivals = [each.params for each in tried if each.algorithm == entry.algorithm]
        varied = {k: v for k, v in entry.params.items() if any(r.get(k) != v for r in rivals)}
        chosen = tag("code", settings({"basis": entry.basis, **varied}))
        about = tag("span", chosen, entry.note and f" ({entry.note})")
        figures = f"{entry.rows:,}", _score(entry.score), _score(entry.log_loss)
        rows.append([entry.algorithm, about, *figures])
    said = (
        f"The first {len(rows)} of {len(tried):,} candidates. They were chosen by these scores, "
        "which are therefore optimistic, and compare only at equal rows."
    )
    heading = ["Candidate", "With", "Rows", METRICS[card.metric], "Log loss"]
    return [tag("h3", "The search"), note(said), table(heading, rows, words=2)]


def scores(card: Card) -> Element:
    metrics = card.metrics
    overall = [
        [title, _score(score), _interval(metrics.intervals.get(name))]
        for name, title in METRICS.items()
        if (score := getattr(metrics, name)) is not None
    ]
    by_class = [
        [label, f"{own.support:,}", *map(_score, (own.precision, own.recall, own.f1))]
        for label, own in metrics.per_class.items()
    ]
    said = (
        f"Always answering the commonest class has an accuracy of {metrics.baseline_accuracy:.3f}."
    )
    if any(row[-1] == _ABSENT for row in overall):
        said += " A dash is an interval that was not recorded."
    return section(
        "Scores",
        table(["Metric", "Score", "95% interval"], overall),
        note(said),
        table(["Class", "Rows", "Precision", "Recall", "F1"], by_class),
        *_mistakes(card),
    )


def _mistakes(card: Card) -> list[Element]:
    labels = list(map(str, card.classes))
    matrix = list(zip(labels, card.metrics.confusion_matrix, strict=False))
    if len(labels) <= MOST_CLASSES_IN_A_MATRIX:
        rows = [[label, *(f"{count:,}" for count in counts)] for label, counts in matrix]
        return [tag("h3", "Rows by true and predicted class"), table(["True", *labels], rows)]
    cells = (
        (true, predicted, count)
        for true, counts in matrix
        for predicted, count in zip(labels, counts, strict=False)
        if count and true != predicted
    )
    commonest = heapq.nlargest(MOST_MISTAKES, cells, key=lambda cell: cell[2])
    rows = [[true, predicted, f"{count:,}"] for true, predicted, count in commonest]
    found = table(["True", "Predicted", "Rows"], rows, words=2) if rows else note("None.")
    return [tag("h3", "The commonest mistakes"), found]


def threshold(card: Card) -> Element:
    rule, recipe = "The class that scores highest", card.origin and card.origin.recipe
    if card.threshold is not None:
        rule = f"{card.positive}, from a probability of {card.threshold:.4g}"
    given = {k: v for k, v in (recipe or {}).items() if k in ThresholdOptions.model_fields}
    pairs: list[Fact] = [
        ("Predicted", rule),
        ("Set by", tag("code", settings(given)) if given else None),
        ("Confident", card.confidence.describe() if card.confidence else None),
    ]
    chart = None
    if points := card.metrics.thresholds:
        lines = {
            # With no hits there may be no predictions, and so no precision.
            "Precision": [(each.threshold, each.precision) for each in points if each.recall],
            "Recall": [(each.threshold, each.recall) for each in points],
        }
        at = 0.5 if card.threshold is None else card.threshold
        caption = f"Finding {card.positive}, by threshold"
        chart = line_chart(caption, lines, SHARES, SHARES, guide=[(at, 0), (at, 1)])
    return section("Threshold", tag("div.charts", facts(pairs), chart))


def calibration(card: Card) -> Element:
    if not (bins := card.metrics.calibration):
        return section("Calibration", note("The model gives no probabilities."))
    about = "the likeliest class" if card.positive is None else card.positive
    points = [(each.predicted, each.observed) for each in bins]
    chart = line_chart(
        "Observed against predicted",
        {"": points},
        SHARES,
        SHARES,
        guide=[(0, 0), (1, 1)],
        dots=True,
    )
    rows = [[f"{each.predicted:.1%}", f"{each.observed:.1%}", f"{each.rows:,}"] for each in bins]
    return section(
        "Calibration",
        note(
            f"The scored rows, grouped by their probability of {about}, and how often that was "
            "their class. Probabilities that can be taken at their word lie on the diagonal."
        ),
        tag("div.charts", chart, table(["Predicted", "Observed", "Rows"], rows, words=0)),
    )


def segments(card: Card) -> Element:
    if not card.metrics.segments:
        return section("Segments", note("The scores were not broken down by any column."))
    said = "A figure with a * differs from that of the other rows by more than chance."
    if card.positive is not None:
        said += (
            f" Positive is {card.positive}. False positives are a share of the rows that are not "
            "positive, and false negatives of those that are. The share that is actually positive "
            "is a fact about the data, and is not tested."
        )
    rates = ["error_rate"] if card.positive is None else list(_RATES)
    return section("Segments", note(said), *(_breakdown(b, rates) for b in card.metrics.segments))


def _breakdown(breakdown: Breakdown, rates: list[str]) -> Element:
    def row(segment: Segment) -> list[Content]:
        def figure(name: str, spec: str) -> Content:
            if (value := getattr(segment, name)) is None:
                return _ABSENT
            text = format(value, spec)
            return tag("strong", f"*{text}") if name in segment.differs else text

        value = tag("em", "empty") if segment.value is None else segment.value
        score = figure("score", ".3f"), _interval(segment.interval)
        return [value, f"{segment.rows:,}", *score, *(figure(name, ".1%") for name in rates)]

    heading = [breakdown.column, "Rows", METRICS[breakdown.metric], "95% interval"]
    return table([*heading, *(_RATES[name] for name in rates)], list(map(row, breakdown.values)))
