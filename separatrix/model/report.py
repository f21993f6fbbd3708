"""A model's short report, as text and as HTML."""

from html import escape

from separatrix.models.artifact.card import Card
from separatrix.models.wording import listed


def report_lines(card: Card) -> list[tuple[str, str]]:
    """Headings, each with its text."""
    method: str = card.algorithm
    if card.blend:
        method = "a blend of " + " and ".join(f"{m.weight:.0%} {m.algorithm}" for m in card.blend)
    score, interval = getattr(card.metrics, card.metric), card.metrics.intervals.get(card.metric)
    within = f" (95% interval {interval[0]:.3f} to {interval[1]:.3f})" if interval else ""
    important = [each.feature for each in card.importance[:5] if each.importance > 0]
    lines = [
        ("Model", f"{method}, from {card.rows:,} rows and {len(card.features):,} features"),
        ("Predicts", f"{card.origin.target if card.origin else ''}: {listed(card.classes, 10)}"),
        ("Score", "" if score is None else f"{card.metric} {score:.3f}{within}"),
        ("Scored by", card.metrics.method),
        ("Baseline", f"accuracy {card.metrics.baseline_accuracy:.3f}, for the commonest class"),
        (
            "Threshold",
            "" if card.threshold is None else f"{card.threshold:.4g} for {card.positive}",
        ),
        ("Confident", card.confidence.describe() if card.confidence else ""),
        ("Most important", listed(important)),
        ("Encoder", card.embedding.name if card.embedding else ""),
        ("Left out", listed([column.name for column in card.ignored], 10)),
        *(("Warning", warning.message) for warning in card.warnings),
    ]
    return [(heading, text) for heading, text in lines if text]


def as_text(card: Card) -> str:
    """A name from a table must not be able to steer a terminal."""
    lines = (f"{heading:<15}{text}" for heading, text in report_lines(card))
    return "\n".join("".join(c if c.isprintable() else repr(c)[1:-1] for c in s) for s in lines)


def as_html(card: Card) -> str:
    """The classes keep a notebook from taking dollar signs for mathematics."""
    cell = '<{0} style="text-align: left">{1}</{0}>'.format
    rows = (cell("th", heading) + cell("td", escape(text)) for heading, text in report_lines(card))
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>'
