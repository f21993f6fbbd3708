"""From the user's columns to a classifier's input in ONNX, step for step as NumPy does it.

Everything is in doubles: a ramp may be as steep as one rounding error.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from onnx import TensorProto

from separatrix.models.basis.inputs import Inputs, numbers_of
from separatrix.models.basis.terms import Terms
from separatrix.models.export.onnx.graph import ML_DOMAIN, Graph
from separatrix.models.export.spellings import NO_BREAK_SPACES, Spellings, codes_in
from separatrix.models.features.category import CategoryStep
from separatrix.models.features.feature import Feature
from separatrix.models.features.matching import widened
from separatrix.models.features.number import NumberStep
from separatrix.models.pipeline import Pipeline
from separatrix.models.tables.cells import numbers_among

_OPERATORS = ("Sub", "Div", "Mul")
_LARGEST = 1e300


def raw_values(g: Graph, feature: Feature, cells: str) -> str:
    """A vector of doubles: a number or NaN, or a category's code as `Spellings` counts them."""
    if not feature.is_quantity:
        distinct, _, places = g.several(3, "Unique", cells)
        return g.doubles(g("Gather", _codes(g, Spellings.of(feature), distinct), places))
    gaps = numbers_among(feature.missing_values)
    for gap in sorted({*gaps, *map(widened, gaps)}):
        cells = g("Where", g("Equal", cells, gap), np.nan, cells)
    return cells


def _codes(g: Graph, spellings: Spellings, cells: str) -> str:
    # There is room for one more space at each end.
    spaced = _with_plain_spaces(g, cells, 2 + max(text.count(" ") for text in spellings.exact))
    # A split into one piece drops the spaces around it. If all are empty, it gives no column.
    pieces, _ = g.several(2, "StringSplit", spaced, maxsplit=0)
    pieces = g(
        "Concat", pieces, g.column(g("Expand", np.array([""], object), g("Shape", cells))), axis=1
    )
    trimmed = g("Gather", pieces, 0, axis=1)
    lowered = g("StringNormalizer", trimmed, case_change_action="LOWER", locale="C")
    numbers = {
        key + ending: code
        for key, code in spellings.numeric.items()
        for ending in (("",) if "." in key else ("", ".0", ".00"))
    }
    codes = _found(g, lowered, numbers | spellings.lowered, spellings.unseen)
    for text in trimmed, cells:
        exact = _found(g, text, spellings.exact, -1)
        codes = g("Where", g("Less", exact, 0), codes, exact)
    return codes


def _with_plain_spaces(g: Graph, cells: str, most: int) -> str:
    """No operator replaces text, so each is split at its no-break spaces, and joined again."""
    for space in NO_BREAK_SPACES:
        # This gives every text enough pieces, and adds only spaces at its end.
        padded = g("StringConcat", cells, np.array([space * (most + 2)], object))
        pieces, _ = g.several(2, "StringSplit", padded, delimiter=space, maxsplit=most + 2)
        cells = g("Gather", pieces, 0, axis=1)
        for place in range(1, most + 2):
            cells = g("StringConcat", cells, np.array([" "], object))
            cells = g("StringConcat", cells, g("Gather", pieces, place, axis=1))
    return cells


def _found(g: Graph, keys: str, table: Mapping[str, int] | Mapping[int, int], default: int) -> str:
    kind = "keys_strings" if isinstance(next(iter(table)), str) else "keys_int64s"
    entries = {kind: list(table), "values_int64s": list(table.values())}
    return g("LabelEncoder", keys, domain=ML_DOMAIN, default_int64=default, **entries)


def classifier_input(g: Graph, features: Sequence[Feature], member: Pipeline, raw: str) -> str:
    """As `Pipeline.transform`, for a matrix of `raw_values`."""
    if member.basis is None:
        return _columns(g, features, Inputs(member.preprocessor, np.empty(0, np.intp), {}), raw)
    return _terms(g, member.basis.terms, _columns(g, features, member.basis.inputs, raw))


def _columns(g: Graph, features: Sequence[Feature], inputs: Inputs, raw: str) -> str:
    steps, blocks = inputs.preprocessor.steps, []

    def taken(indices: Sequence[int] | int) -> str:
        return g("Gather", raw, indices, axis=1)

    def codes(index: int) -> str:
        return g("Cast", taken(index), to=TensorProto.INT64)

    if numbers := numbers_of(inputs.preprocessor):
        own = [(s.fill, s.center, s.scale) for s in steps if isinstance(s, NumberStep)]
        (fill, center, scale), values = np.array(own).T, taken(numbers)
        filled = g("Where", g("IsNaN", values), fill, values)
        blocks.append(g("Div", g("Sub", filled, center), scale))
    blocks += [g("Gather", table, codes(index)) for index, table in inputs.encodings.items()]
    for operation, first, second in inputs.pairs.formulas:
        value = g(_OPERATORS[operation], taken([first]), taken([second]))
        if _OPERATORS[operation] == "Sub":
            value = g("Clip", g("Where", g("IsNaN", value), 0.0, value), -_LARGEST, _LARGEST)
        else:
            value = g("Where", g("Less", g("Abs", value), _LARGEST), value, 0.0)
        blocks.append(value)
    for (first, second), cross in inputs.pairs.crosses.items():
        rows, columns = codes_in(cross, features[first], features[second])
        width = len(features[second].categories) + 2
        places = {cell: place for place, cell in enumerate((rows * width + columns).tolist())}
        cells = g("Add", g("Mul", codes(first), width), codes(second))
        odds = np.pad(cross.odds, ((0, 1), (0, 0)))
        blocks.append(g("Gather", odds, _found(g, cells, places, len(places))))
    for index in inputs.one_hot:
        step = steps[index]
        assert isinstance(step, CategoryStep)
        slots = g("Gather", [*step.slots, step.gap_slot, step.unseen_slot], codes(index))
        blocks.append(g.doubles(g("Equal", g.column(slots), np.arange(step.width))))
    if len(inputs.with_gaps):
        blocks.append(g.doubles(g("IsNaN", taken(inputs.with_gaps.tolist()))))
    return g("Concat", *blocks, axis=1)


def _terms(g: Graph, terms: Terms, columns: str) -> str:
    """With a row for each ramp, since whole rows are gathered far faster than columns."""
    values = g("Gather", g("Transpose", columns), np.append(terms.columns, 0))
    starts, spans = np.append(terms.starts, 0), np.append(terms.ends - terms.starts, 1)
    ramps = g("Clip", g("Div", g("Sub", values, starts[:, None]), spans[:, None]), 0.0, 1.0)
    # The last ramp stands for none, and is always 1.
    ramps = g("Max", ramps, np.append(np.zeros(len(terms.columns)), 1)[:, None])
    product = g("Gather", ramps, terms.terms[0])
    for more in terms.terms[1:]:
        product = g("Mul", product, g("Gather", ramps, more))
    return g("Mul", g("Transpose", product), terms.weights)
