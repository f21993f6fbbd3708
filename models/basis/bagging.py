"""Several softmax fits, each on rules of its own, as one: their mean log-odds are again linear."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.basis.basis import Basis
from separatrix.models.basis.directions import signs_of
from separatrix.models.basis.inputs import Inputs
from separatrix.models.basis.terms import Rule, Terms
from separatrix.models.features.samples import Samples, evenly_spaced

# Serving a row costs in proportion to this.
MAX_TERMS = 1500
_SAMPLE_ROWS = 5000
# Relative to a term's variance. It keeps a sample's accidents out of the coefficients.
_RIDGE = 1e-2


def mean_of(
    bases: Sequence[Basis], coefs: Sequence[Floats], samples: Samples
) -> tuple[Basis, Floats, Floats]:
    """One basis, its coefficients, and what to add to the mean intercept.

    The bases share a preprocessor, and were learned from `samples`. Their constraints hold.
    """
    inputs = Inputs.union([basis.inputs for basis in bases])
    position = {key: column for column, key in enumerate(inputs.keys())}
    sums: dict[Rule, Floats] = defaultdict(lambda: np.zeros(len(coefs[0])))
    for basis, coef in zip(bases, coefs, strict=True):
        moved = [position[key] for key in basis.inputs.keys()]  # noqa: SIM118
        for rule, own in zip(basis.terms.rules(), (coef * basis.terms.weights).T, strict=True):
            sums[tuple(sorted(each._replace(column=moved[each.column]) for each in rule))] += own
    rules, coef = list(sums), np.array(list(sums.values())).T / len(bases)
    offset = np.zeros(len(coef))
    # Each input has a term of its own, so a wide table keeps more, and a very wide one all.
    if len(rules) > (most := max(MAX_TERMS, 2 * inputs.width)) and most <= 2 * MAX_TERMS:
        rows = evenly_spaced(len(samples), samples.weights, _SAMPLE_ROWS)
        sample = inputs.transform(samples.raw[rows])
        signs = signs_of(rules, inputs.directions(samples.directions_by_position()))
        rules, coef, offset = _pruned(rules, coef, signs, sample, most)
    return Basis(inputs, Terms.of(dict.fromkeys(rules, 1.0))), coef, offset


def _pruned(
    rules: list[Rule], coef: Floats, signs: Indices, sample: Floats, most: int
) -> tuple[list[Rule], Floats, Floats]:
    """The terms that move the log-odds most. They take over the others' part, by least squares."""
    X = Terms.of(dict.fromkeys(rules, 1.0)).transform(sample)
    means = X.mean(axis=0)
    X -= means
    spreads = np.sqrt(np.einsum("ij,ij->j", X, X))
    # A term that the sample never shows, such as a rare category, counts as if one row had it.
    spreads = np.maximum(spreads, 1)
    kept = np.sort(np.argsort(-spreads * np.linalg.norm(coef, axis=0), kind="stable")[:most])
    dropped = coef.copy()
    dropped[:, kept] = 0
    lost, X = X @ dropped.T, X.take(kept, axis=1)
    gram = X.T @ X + np.diag(_RIDGE * spreads[kept] ** 2)
    taken_over = np.linalg.solve(gram, X.T @ lost).T
    if signs[kept].any():
        taken_over = _within_signs(coef[0, kept] + taken_over[0], gram, signs[kept]) - coef[:, kept]
    offset = dropped @ means - taken_over @ means[kept]
    return [rules[index] for index in kept], coef[:, kept] + taken_over, offset


def _within_signs(coef: Floats, gram: Floats, signs: Indices) -> Floats:
    """The coefficients that keep their signs, and change the log-odds least."""
    # Late, so that serving starts without the solvers.
    from separatrix.models.softmax.bounds import project

    bounded = np.flatnonzero(signs)
    pushes = np.linalg.solve(gram, np.diag(signs)[:, bounded])
    values = (signs * coef)[bounded]
    moved = coef + pushes @ project(values, signs[bounded, None] * pushes[bounded], values < 0)
    return np.where(signs * moved < 0, 0, moved)
