"""A model's summary, for a prompt, a notebook and the top of its report."""

from separatrix.models.artifact.card import Card
from separatrix.models.wording import listed
from separatrix.report.markup import as_string, tag


def summary_lines(card: Card) -> list[tuple[str, str]]:
    """Headings, each with its text."""
    method: str = card.algorithm
    if card.blend:
        method = "a blend of " + " and ".join(f"{m.weight:.0%} {m.algorithm}" for m in card.blend)
    score, interval = getattr(card.metrics, card.metric), card.metrics.intervals.get(card.metric)
    within = f" (95% interval {interval[0]:.3f} to {interval[1]:.3f})" if interval else ""
    important = [each.feature for each in card.importance[:5] if each.importance > 0]
    differing = [
        f"{each.column}={'(missing)' if segment.value is None else segment.value}"
        for each in card.metrics.segments
        for segment in each.values
        if segment.differs
    ]
    lines = [
        ("Model", f"{method}, from {card.rows:,} rows and {len(card.features):,} features"),
        ("Predicts", f"{card.origin.target if card.origin else ''}: {listed(card.classes, 10)}"),
        ("Score", "" if score is None else f"{card.metric} {score:.3f}{within}"),
        ("Scored by", card.metrics.method),
        ("Weighted by", card.metrics.weight or ""),
        ("Baseline", f"accuracy {card.metrics.baseline_accuracy:.3f}, for the commonest class"),
        (
            "Threshold",
            "" if card.threshold is None else f"{card.threshold:.4g} for {card.positive}",
        ),
        ("Confident", card.confidence.describe() if card.confidence else ""),
        ("Most important", listed(important)),
        ("Differing", listed(differing, 10)),
        ("Encoder", card.embedding.name if card.embedding else ""),
        ("Left out", listed([column.name for column in card.ignored], 10)),
    ]
    return [(heading, text) for heading, text in lines if text]


def _with_warnings(card: Card) -> list[tuple[str, str]]:
    return [*summary_lines(card), *(("Warning", each.message) for each in card.warnings)]


def as_text(card: Card) -> str:
    """A name from a table must not be able to steer a terminal."""
    lines = (f"{heading:<15}{text}" for heading, text in _with_warnings(card))
    return "\n".join("".join(c if c.isprintable() else repr(c)[1:-1] for c in s) for s in lines)


def for_notebook(card: Card) -> str:
    """The classes keep a notebook from taking dollar signs for mathematics."""
    left = "text-align: left"
    rows = (
        tag("tr", tag("th", heading, style=left), tag("td", text, style=left))
        for heading, text in _with_warnings(card)
    )
    return as_string(tag("table.tex2jax_ignore.mathjax_ignore", *rows))
