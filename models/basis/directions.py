"""Which way a basis's terms move as constrained numbers rise.

A column's direction is 1 if the log-odds may only rise with it, -1 if they may only fall, and 0 if
they are free. A ramp is never negative, so a product of ramps moves one way if those on constrained
columns agree. The log-odds are then monotone if each such term's coefficient has that way's sign.
"""

from collections.abc import Sequence

import numpy as np

from separatrix.models.arrays import Indices
from separatrix.models.basis.terms import Condition, Rule


def one_way_parts(rule: Rule, directions: Indices) -> list[Rule]:
    """The rule itself or, if its conditions pull both ways, the rule without either kind."""
    signs = [_sign(each, directions) for each in rule]
    if not {1, -1} <= {*signs}:
        return [rule]
    return [
        tuple(each for each, sign in zip(rule, signs, strict=True) if sign != unwanted)
        for unwanted in (1, -1)
    ]


def signs_of(rules: Sequence[Rule], directions: Indices) -> Indices:
    """The sign that each term's coefficient must keep, or 0 if it is free."""
    signs = [{_sign(each, directions) for each in rule} - {0} for rule in rules]
    assert max(map(len, signs)) <= 1
    return np.array(list(map(sum, signs)), np.intp)


def _sign(ramp: Condition, directions: Indices) -> int:
    return int(directions[ramp.column]) * (1 if ramp.start < ramp.end else -1)
