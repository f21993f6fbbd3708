"""The one parser of plain numbers. It imports nothing heavy, since the command line uses it."""

import math


def parse_number(text: str) -> float:
    """The number that `text` spells in plain notation, such as `-1.5` or `2e3`, or else NaN.

    Outer spaces are allowed, and `inf` and `1e999` give infinity. Thousands marks, decimal commas
    and units are not plain notation, and neither is Python's `1_000`.
    """
    try:
        return math.nan if "_" in text else float(text)
    except ValueError:
        return math.nan
