"""The report's sections on what a model makes of each column."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from separatrix.models.artifact import Predictor
from separatrix.models.artifact.card import Card
from separatrix.models.artifact.inspection import effects_of, main_sparse_columns
from separatrix.models.columns.origin import Origin
from separatrix.models.tables.cells import numbers_among
from separatrix.report.charts import MOST_LINES, Axis, bar, line_chart
from separatrix.report.markup import Content, note, section, table, tag
from separatrix.report.scores import METRICS

MOST_IMPORTANT = 20


def constraints(card: Card, origin: Origin) -> Element:
    promises = dict.fromkeys(origin.increasing, "lowers") | dict.fromkeys(
        origin.decreasing, "raises"
    )
    if not promises:
        return section("Constraints", note("None."))
    fought = card.fought_constraints
    rows: list[list[Content]] = [
        [
            name,
            tag(
                "span",
                f"A higher value never {verb} the probability of {card.positive}. ",
                tag("strong", "The data goes against this.") if name in fought else None,
            ),
        ]
        for name, verb in promises.items()
    ]
    said = (
        "They hold for every row whose other columns stay the same, beyond the training range too. "
        "They say nothing of a gap"
    )
    placeholders = [f"{number:.10g}" for number in numbers_among(origin.missing_values)]
    said += f", which {' or '.join(placeholders)} also stands for." if placeholders else "."
    return section("Constraints", table(["Column", "Guarantee"], rows, words=2), note(said))


def effects(model: Predictor) -> Element:
    parts = [*_importance(model.card), *_curves(model), *_main_terms(model)]
    return section("Effects", *(parts or [note("No feature of this model can be drawn.")]))


def _importance(card: Card) -> Iterator[Element]:
    if shown := card.importance[:MOST_IMPORTANT]:
        axis = Axis.spanning([0, *(each.importance for each in shown)])
        rows: list[list[Content]] = [
            [each.feature, bar(each.importance, axis, f"{each.importance:z.3f}")] for each in shown
        ]
        yield note(
            "The main features, by how much worse scored rows do once a feature is shuffled."
        )
        yield table(["Feature", f"{METRICS[card.metric]} worse by"], rows)


def _curves(model: Predictor) -> Iterator[Element]:
    card, found = model.card, effects_of(model)
    if not found.curves:
        return
    counts = dict(zip(card.classes, card.class_counts, strict=False))
    commonest = sorted(found.classes, key=lambda label: -counts.get(label, 0))[:MOST_LINES]
    drawn = {str(label): place for place, label in enumerate(found.classes) if label in commonest}
    heights = [
        value for c in found.curves for place in drawn.values() for value in c.effects[place]
    ]
    y, charts = Axis.spanning([0, *heights]), []
    figure, heading = "figure", ["Value", "Effect"]
    if len(drawn) > 1:
        figure, heading = "figure.wide", ["Value", *drawn]
    for curve in found.curves:
        by_class = {name: curve.effects[place] for name, place in drawn.items()}
        numbers = [value for value in curve.values if not isinstance(value, str)]
        if numbers:
            x = Axis.spanning(numbers)
            lines = {name: list(zip(numbers, own, strict=True)) for name, own in by_class.items()}
            charts.append(line_chart(curve.feature, lines, x, y, guide=[(x.low, 0), (x.high, 0)]))
            continue
        rows: list[list[Content]] = [
            [str(value), *(bar(e, y, f"{e:+z.2f}") if len(own) == 1 else f"{e:+z.2f}" for e in own)]
            for value, *own in zip(curve.values, *by_class.values(), strict=True)
        ]
        charts.append(tag(figure, tag("figcaption", curve.feature), table(heading, rows)))

    which = (
        f"the {len(drawn)} commonest classes" if len(found.classes) > len(drawn) else "each class"
    )
    score = f"the log-probability of {which}, less the mean over the classes,"
    if not model.pipeline.classifier.has_probabilities:
        score = f"the decision value of {which if card.positive is None else card.positive}"
    elif card.positive is not None:
        score = f"the log-odds of {card.positive}"
    yield note(
        f"The change in {score} when the typical row takes another value in one feature. That row "
        "has each number's median and each category's commonest value. All have the same scale."
    )
    yield tag("div.charts", *charts)


def _main_terms(model: Predictor) -> Iterator[Element]:
    labels = list(map(str, model.card.classes))
    lists = {f"Words of {each.feature}": each.words for each in model.card.main_words}
    if columns := main_sparse_columns(model):
        lists["Sparse columns"] = columns
    for title, by_class in lists.items():
        rows = [[label, ", ".join(own)] for label, own in zip(labels, by_class, strict=False)]
        yield table(["Class", f"{title} that speak most for it"], rows, words=2)
