"""Charts as inline SVG. They hold only numbers: names stand beside them, where they can wrap."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self
from xml.etree.ElementTree import Element

from separatrix.report.markup import tag

Point = tuple[float, float]

# The style sheet has a colour and a pattern of dashes for so many.
MOST_LINES = 4

_WIDTH, _HEIGHT = 320, 190
_LEFT, _RIGHT, _TOP, _BOTTOM = 38, 300, 8, 168
_MOST_STEPS = 5


@dataclass(frozen=True)
class Axis:
    low: float
    high: float

    @classmethod
    def spanning(cls, values: Iterable[float]) -> Self:
        found = list(values)
        low, high = min(found), max(found)
        if math.isclose(low, high, rel_tol=1e-12, abs_tol=1e-300):  # Too narrow to divide.
            return cls(min(low, -1), max(high, 1))
        return cls(low, high)

    def place(self, value: float, start: float, end: float) -> float:
        # In halves, since the whole span may be more than a float can hold.
        share = (value / 2 - self.low / 2) / (self.high / 2 - self.low / 2)
        return round(start + share * (end - start), 1)

    def ticks(self) -> list[float]:
        """Round values, 1, 2 or 5 times a power of ten apart."""
        least = self.high / _MOST_STEPS - self.low / _MOST_STEPS
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * each for each in (1, 2, 5, 10, 20) if power * each >= least)
        first, last = math.ceil(self.low / step), math.floor(self.high / step)
        return [step * each for each in range(first, last + 1)]


SHARES = Axis(0, 1)


def line_chart(
    caption: str,
    lines: Mapping[str, Sequence[Point]],
    x: Axis,
    y: Axis,
    *,
    guide: Sequence[Point] = (),
    dots: bool = False,
) -> Element:
    """Lines by name, with a legend if there are several. `guide` is a line to compare them with."""

    def placed(points: Sequence[Point]) -> list[Point]:
        return [(x.place(a, _LEFT, _RIGHT), y.place(b, _BOTTOM, _TOP)) for a, b in points]

    def polyline(style: str, points: Sequence[Point]) -> Element:
        return tag(f"polyline.{style}", points=" ".join(f"{a},{b}" for a, b in placed(points)))

    svg = tag("svg", viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=caption)
    for tick in x.ticks():
        at = x.place(tick, _LEFT, _RIGHT)
        svg.append(polyline("grid", [(tick, y.low), (tick, y.high)]))
        svg.append(tag("text", _label(tick), x=at, y=_BOTTOM + 15, text_anchor="middle"))
    for tick in y.ticks():
        at = y.place(tick, _BOTTOM + 4, _TOP + 4)
        svg.append(polyline("grid", [(x.low, tick), (x.high, tick)]))
        svg.append(tag("text", _label(tick), x=_LEFT - 6, y=at, text_anchor="end"))
    if guide:
        svg.append(polyline("guide", guide))
    for index, points in enumerate(lines.values()):
        svg.append(polyline(f"line.line-{index}", points))
        svg.extend([tag("circle", cx=a, cy=b, r=3) for a, b in placed(points) if dots])
    legend = tag("p.legend", *map(_key, range(len(lines)), lines)) if len(lines) > 1 else None
    return tag("figure", tag("figcaption", caption), svg, legend)


def _label(tick: float) -> str:
    """The shorter of 2,000 and 2e+09, with enough digits to tell close ticks apart."""
    whole, brief = f"{tick:,.12g}", f"{tick:.3g}"
    return brief if len(whole) > 7 and math.isclose(float(brief), tick) else whole


def _key(index: int, name: str) -> Element:
    sample = tag(f"polyline.line.line-{index}", points="0,4 24,4")
    return tag("span", tag("svg", sample, viewBox="0 0 24 8", aria_hidden="true"), name)


def bar(value: float, axis: Axis, text: str) -> Element:
    """For a table's cell: a bar from zero, and then `text`."""
    zero, end = axis.place(0, 1, 99), axis.place(value, 1, 99)
    drawn = tag(
        "svg",
        tag("rect", x=min(zero, end), y=1, width=round(abs(end - zero), 1), height=8),
        tag("polyline.guide", points=f"{zero},0 {zero},10"),
        viewBox="0 0 100 10",
        preserveAspectRatio="none",
        aria_hidden="true",
    )
    return tag("span.bar", drawn, tag("span", text))
