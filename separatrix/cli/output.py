"""Printing: styled for a terminal, and plain in a pipe."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from separatrix.client.calls import Listing
    from separatrix.models.artifact.card import BlendMember
    from separatrix.models.evaluation.comparison import VersionComparison
    from separatrix.models.evaluation.metrics import Breakdown, Metrics, Segment
    from separatrix.models.messages import Notice
    from separatrix.schemas import Version

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_BASES = {
    "rules": "learned curves, steps and interactions",
    "ramps": "weighted ramps",
}


def plain(value: object) -> str:
    """A cell's text. A name from a table must not be able to steer the terminal."""
    if value is None:
        return ""
    text = f"{value:.4f}" if isinstance(value, float) else str(value)
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def say(text: str = "") -> None:
    print(plain(text))


def note(text: str) -> None:
    print(plain(text), file=sys.stderr)


def print_json(value: object) -> None:
    indent = 2 if sys.stdout.isatty() else None
    print(json.dumps(value, indent=indent, default=lambda reply: reply.model_dump(mode="json")))


def print_listing(name: str, found: Listing[Any]) -> None:
    print_json({"total": found.total, "limit": len(found), "offset": 0, name: found})


def minute(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M}"


def print_table(heading: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    if not sys.stdout.isatty():
        for row in (heading, *rows):
            print(*map(plain, row), sep="\t")
        return
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(Text(plain(title)), overflow="fold") for title in heading]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    Console().print(table)


def print_warnings(warnings: Iterable[Notice]) -> None:
    for warning in warnings:
        note(f"warning: {warning.message}")


def with_interval(metric: str, score: float | None, interval: list[float] | None) -> str | None:
    if score is None:
        return None
    return f"{metric} {score:.3f}" + (
        f" ({interval[0]:.3f} to {interval[1]:.3f})" if interval else ""
    )


def own_score(metric: str, metrics: Metrics, title: str | None = None) -> str | None:
    return with_interval(title or metric, getattr(metrics, metric), metrics.intervals.get(metric))


def print_comparison(comparison: VersionComparison) -> None:
    (first, theirs), (second, ours) = comparison.scores.items()
    verdict = {"undecided": "not clearly better or worse"}.get(
        comparison.verdict, comparison.verdict
    )
    low, high = comparison.interval
    say(
        f"Version {second} is {verdict} than version {first}: {comparison.metric} {ours:.4f} "
        f"against {theirs:.4f}, a difference of {comparison.difference:+.4f} "
        f"({low:+.4f} to {high:+.4f}), on {comparison.method}"
    )


def print_metrics(metrics: Metrics) -> None:
    say(
        f"Accuracy {metrics.accuracy:.1%}, against {metrics.baseline_accuracy:.1%} for "
        f"always answering the commonest class ({metrics.method}, {metrics.rows:,} rows)"
    )
    if metrics.weight:
        say(f"Weighted by {metrics.weight}, and worth {metrics.effective_rows:,.0f} equal rows")
    titles = {
        "accuracy": "With 95% intervals: accuracy",
        "balanced_accuracy": "balanced accuracy",
        "f1": "F1",
        "roc_auc": "ROC AUC",
        "log_loss": "log loss",
    }
    scores = (own_score(metric, metrics, title) for metric, title in titles.items())
    say(", ".join(filter(None, scores)))
    say()
    print_table(
        ["class", "rows", "precision", "recall", "F1"],
        ([label, c.support, c.precision, c.recall, c.f1] for label, c in metrics.per_class.items()),
    )
    for breakdown in metrics.segments:
        say()
        _print_breakdown(breakdown, is_binary=len(metrics.per_class) == 2)


def _print_breakdown(breakdown: Breakdown, is_binary: bool) -> None:
    rates = {"error_rate": "wrong"}
    if is_binary:
        rates["positive_rate"] = "predicted positive"
        rates |= {"false_positive_rate": "false alarms", "false_negative_rate": "missed"}

    def cells(segment: Segment) -> list[object]:
        shares = {name: getattr(segment, name) for name in rates}
        shown = {"score": (with_interval("", segment.score, segment.interval) or "").strip()}
        shown |= {name: "" if share is None else f"{share:.1%}" for name, share in shares.items()}
        marked = (text + " *" * (name in segment.differs) for name, text in shown.items())
        return ["(missing)" if segment.value is None else segment.value, segment.rows, *marked]

    heading = [breakdown.column, "rows", breakdown.metric, *rates.values()]
    print_table(heading, map(cells, breakdown.values))
    if any(segment.differs for segment in breakdown.values):
        say("* differs from the other rows by more than chance")


def _method(member: BlendMember | Version) -> str:
    params, basis = member.params, member.basis
    chosen = ", ".join(
        f"{name}={params[name]}" for name in ("kernel", "C", "gamma") if name in params
    )
    on = "" if basis == "none" else f" on {_BASES.get(basis, 'a learned basis')} (basis={basis})"
    return f"{member.algorithm}{on}, {chosen}"


def print_version(version: Version) -> None:
    state, blend = "live" if version.live else "not live", version.blend
    title = f"{version.name} version {version.version}"
    say(f"{title} is {state}: {'a blend of' if blend else _method(version)}")
    for member in blend:
        say(f"  {member.weight:.0%} {_method(member)}")
    release = version.release
    if release.reason != "first_version":
        say(release.message[0].upper() + release.message[1:])
    say(f"Trained on {version.rows:,} rows and {len(version.features)} features")
    explained = (f for f in version.features if f.reason or f.kind in ("text", "date"))
    lists = {
        "Left out": [f"{column.name} ({column.reason})" for column in version.ignored],
        "Taken as": [
            f"{f.name} a {f.kind}" + (f" ({f.reason})" if f.reason else "") for f in explained
        ],
        "Returned with predictions": version.origin.id_columns if version.origin else [],
        "Most important": [each.feature for each in version.importance[:5] if each.importance > 0],
    }
    for title, items in lists.items():
        if items:
            say(f"{title}: {', '.join(items[:20])}")
    say()
    print_metrics(version.metrics)
    if version.threshold is not None:
        say(f"It predicts {version.positive} from a probability of {version.threshold:.4g}")
    if version.confidence:
        say(f"Confident: {version.confidence.describe()}")
    sys.stdout.flush()
    print_warnings([each for each in version.warnings if each.code != release.reason])
