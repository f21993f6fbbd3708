"""A model's report: one HTML file that says what it is, how it was made, and how well it does."""

import json
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from separatrix.models.artifact import Predictor
from separatrix.models.artifact.card import BlendMember, Card
from separatrix.models.columns.origin import Origin
from separatrix.models.features.feature import Feature
from separatrix.models.recipe import ColumnOptions
from separatrix.models.wording import listed
from separatrix.report import effects, scores
from separatrix.report.markup import Content, Fact, facts, note, page, section, table, tag
from separatrix.report.summary import summary_lines
from separatrix.schemas.records import Version
from separatrix.version import __version__

_NOT_RECORDED = "Not recorded by the earlier Separatrix that trained this model."


def as_document(model: Predictor, version: Version | None = None, title: str | None = None) -> str:
    """`version` is what a service knows of the model, such as its name and the gate's decision."""
    card, origin = version or model.card, model.origin
    title = title or (model.title if version else f"A classifier of {origin.target}")
    return page(
        title,
        tag("h1", title),
        note(f"A model's report, written by Separatrix {__version__}."),
        facts(summary_lines(card)),
        _release(card, version),
        _warnings(card),
        _data(card, origin),
        _columns(card),
        _recipe(card, origin),
        _weights(card, origin),
        effects.constraints(card, origin),
        scores.validation(card, origin),
        scores.scores(card),
        scores.threshold(card),
        scores.calibration(card),
        scores.segments(card),
        effects.effects(model),
        section("Software", facts(card.software.items()) if card.software else note(_NOT_RECORDED)),
    )


def _release(card: Card, version: Version | None) -> Element:
    compared = card.comparison.describe() if card.comparison else ""
    if version is None:
        said = note("A service's gate decides on a release, and a model's file does not record it.")
        return section("Release", said, facts([("Comparison", _sentence(compared))]))
    release = version.release
    decision = "Put in service" if release.live else "Kept out of service"
    pairs: list[Fact] = [
        ("The gate's decision", tag("span", f"{decision} (", tag("code", release.reason), ")")),
        ("Why", _sentence(release.message)),
        ("Comparison", None if compared in release.message else _sentence(compared)),
        ("Imported" if version.imported else "Made", f"{version.created_at:%Y-%m-%d %H:%M} UTC"),
        ("At the time of writing", "Live" if version.live else "Not live"),
        ("SHA-256 of the model", tag("code", version.sha256)),
    ]
    return section("Release", facts(pairs))


def _sentence(text: str) -> str:
    return text and f"{text[0].upper()}{text[1:]}."


def _warnings(card: Card) -> Element:
    items = [tag("li", tag("code", each.code), f": {each.message}") for each in card.warnings]
    return section("Warnings", tag("ul", *items) if items else note("None."))


def _data(card: Card, origin: Origin) -> Element:
    source, digest, meaning = "A table that was given in Python", "", _NOT_RECORDED
    if origin.sha256:
        source, digest = f"The data set {origin.dataset}, revision {origin.revision}", origin.sha256
        meaning = "Of the uploaded file. With appended rows, of its parts' checksums in turn."
    elif origin.checksum:
        digest, what = origin.checksum.sha256, origin.checksum.of
        meaning = "Of the file." if what == "file" else "Of its cells, by separatrix.checksum."
    counts = zip(card.classes, card.class_counts, strict=False)
    rows = [
        [str(label), f"{count:,}", f"{count / (card.rows or 1):.1%}"] for label, count in counts
    ]
    pairs: list[Fact] = [
        ("Source", source),
        ("SHA-256", tag("div", tag("code", digest), note(meaning))),
        ("Rows trained on", f"{card.rows:,}"),
        ("Target", origin.target),
    ]
    return section("Data", facts(pairs), table(["Class", "Rows", "Share"], rows))


def _columns(card: Card) -> Element:
    used = [[each.name, _kind(each), _values(each)] for each in card.features]
    by_reason: dict[str, list[str]] = {}
    for column in card.ignored:
        by_reason.setdefault(column.reason, []).append(column.name)
    left_out = [[", ".join(names), reason] for reason, names in by_reason.items()]
    return section(
        "Columns",
        table(["Feature", "Taken as", "In training"], used, words=3),
        table(["Left out", "Why"], left_out, words=2) if left_out else note("None was left out."),
    )


def _kind(feature: Feature) -> str:
    return f"{feature.kind} ({feature.reason})" if feature.reason else feature.kind


def _values(feature: Feature) -> str:
    parts = []
    if feature.columns:
        parts.append(f"{feature.columns:,} columns")
    if feature.categories:
        parts.append(listed(feature.categories, 6))
    if feature.is_quantity and feature.min is not None:
        unit = "seconds" if feature.kind == "duration" else feature.unit
        parts.append(f"{feature.min:,.8g} to {feature.max:,.8g} {unit}".strip())
    if feature.date_format:
        parts.append(" to ".join(map(str, dict.fromkeys(feature.date_format.years))))
    if feature.embedding:
        parts.append(f"encoded by {feature.embedding.name}, SHA-256 {feature.embedding.sha256}")
    if feature.has_gaps:
        parts.append("with gaps")
    return "; ".join(filter(None, parts))


def _recipe(card: Card, origin: Origin) -> Element:
    given = {name: getattr(origin, name, None) for name in ColumnOptions.model_fields}
    given |= {"algorithm": origin.algorithm} | (origin.recipe or {})
    options = [(name, _as_code(value)) for name, value in given.items() if value not in (None, [])]
    members: Iterable[Card | BlendMember] = card.blend or [card]
    fitted: list[list[Content]] = [
        [
            each.algorithm + (f", {each.weight:.0%}" if isinstance(each, BlendMember) else ""),
            tag("code", scores.settings({"basis": each.basis, **each.params})),
        ]
        for each in members
    ]
    others = "Every other option had its default."
    if origin.recipe is None:
        others = "The other options were not recorded by the earlier Separatrix that trained it."
    outcome = "converged" if card.converged else "stopped before it converged"
    return section(
        "Recipe",
        facts(options),
        note(others),
        table(["Fitted", "With"], fitted, words=2),
        note(f"The scaling is {card.scaling} and the seed {card.seed}. The fit {outcome}."),
    )


def _as_code(value: object) -> Element:
    return tag("code", json.dumps(value, ensure_ascii=False))


def _weights(card: Card, origin: Origin) -> Element:
    of_rows, of_classes = "All count alike", card.params.get("class_weight")
    if origin.weight:
        of_rows = f"By the column {origin.weight}, in the fit and in the scores"
    if (effective := card.metrics.effective_rows) is not None:
        of_rows += f". The scored rows are as informative as {effective:,.0f} equal ones"
    pairs: list[Fact] = [
        ("Rows", of_rows),
        ("Classes", _as_code(of_classes) if of_classes else "All count alike"),
    ]
    return section("Weights", facts(pairs))
