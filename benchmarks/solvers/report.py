"""A Markdown table of races, printed as they finish, with the geometric mean of their ratios."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import geometric_mean

from benchmarks.measuring import print_heading, print_row
from benchmarks.solvers.sets import GENERATED, DataSet
from benchmarks.solvers.timing import Timing


@dataclass(frozen=True)
class Row:
    data: DataSet
    ours: Timing
    peer: Timing | None
    reached: tuple[str, str]
    """What we reached, and what the peer did."""
    counts: bool
    detail: str = ""


def print_table(title: str, measure: str, rows: Iterable[Row]) -> None:
    ratios: dict[str, list[float]] = {"public": [], "generated": []}
    for number, row in enumerate(rows):
        if number == 0:
            print(f"\n### {title}")
            times = "Ours (runs)", "Peak", "Peer (runs)", "Its peak"
            print_heading("Set", *times, f"Our {measure}", "The peer's", "Speed-up")
        verdict = "" if row.counts else "not counted: results differ"
        if row.peer and row.counts:
            ratio = row.peer.seconds / row.ours.seconds
            ratios["generated" if row.data.name in GENERATED else "public"].append(ratio)
            verdict = f"{ratio:.2f}x"
        peer = row.peer.cells() if row.peer else ("not run", "")
        print_row(
            f"{row.data} {row.detail}".strip(), *row.ours.cells(), *peer, *row.reached, verdict
        )
    for kind, own in ratios.items():
        if len(own) > 1:
            label = f"Geometric mean of the {len(own)} on {kind} sets"
            print_row(label, *[""] * 6, f"**{geometric_mean(own):.2f}x**")
