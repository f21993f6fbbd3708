"""Answers to "tick all that apply", such as `Email, Chat`: an indicator column for each choice."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic_core import CoreSchema, core_schema

from separatrix.models.arrays import Floats, Indices
from separatrix.models.features.feature import UNSEEN, Feature, Hints, Spans
from separatrix.models.features.matching import Matcher, category_matcher, usual_spellings
from separatrix.models.features.samples import Samples
from separatrix.models.features.sparse import SparseStep, SparseTransformer
from separatrix.models.fields import Scaling
from separatrix.models.sparse_matrix import Sparse
from separatrix.models.tables.cells import ALWAYS_MISSING
from separatrix.models.tables.table import NO_ROWS, Column
from separatrix.models.wording import listed

MIN_COMBINATIONS = 7
MAX_CHOICES = 256
_CHOICE = re.compile(r"[^,;|\s](?:[^,;|]*[^,;|\s])?")
# An item of a list, as JSON, Python, NumPy and PostgreSQL write one.
_ITEM = re.compile(r""""([^"]*)"|'([^']*)'|([^,\s](?:[^,]*[^,\s])?)""")


class ChoicesFeature(Feature):
    """A raw value is how many were chosen, or `UNSEEN` if training never saw one of them."""

    type: Literal["category"] = "category"
    kind: Literal["choices"] = "choices"

    role = "category"
    transformer = SparseTransformer
    has_bag = True

    @classmethod
    def recognises(cls, column: Column, hints: Hints) -> bool:
        """A few choices make many combinations, of several lengths. `Paris, France` does not."""
        if hints.plain:
            return False
        counts, sizes = Counter[str](), []
        for answer in _answers(column):
            counts.update(answer)
            sizes.append(len(answer))
            if len(counts) > MAX_CHOICES:
                return False
        in_several = sum(count > 1 for count in counts.values())
        return (
            len(sizes) >= max(MIN_COMBINATIONS, 1.5 * len(counts))
            and len(set(sizes)) > 2
            and 2 * in_several > len(counts)
        )

    @classmethod
    def of(cls, column: Column, hints: Hints) -> Self:
        counts = Counter(each for cell in _answers(column) for each in cell)
        terms = sorted(set(usual_spellings(counts).values()))
        return cls(name=column.name, gap_spellings=sorted(column.text().missing), terms=terms)

    @property
    def cell_schema(self) -> CoreSchema:
        text = core_schema.str_schema(strict=True)
        number = core_schema.int_schema(strict=True, gt=-(10**100), lt=10**100)
        several = core_schema.list_schema(core_schema.union_schema([text, number]))
        return core_schema.union_schema([text, number, several])

    @property
    def expected(self) -> str:
        return f"any of {listed(self.terms)}, in an array or with commas between them"

    def encode_cells(self, cells: Sequence[Any]) -> list[float]:
        rows = map(self._codes, cells)
        return [math.nan if r is None else UNSEEN if None in r else len(r) for r in rows]

    def encode_column(self, column: Column) -> tuple[Floats, Indices]:
        text = column.text()
        return np.array(self.encode_cells([*text.values, None]), np.float64)[text.codes], NO_ROWS

    def bag_of_cells(self, cells: Sequence[Any]) -> Sparse:
        rows = [sorted(c for c in self._codes(cell) or () if c is not None) for cell in cells]
        codes = [code for row in rows for code in row]
        return Sparse.of_rows(list(map(len, rows)), codes, np.ones(len(codes)), len(self.terms))

    @classmethod
    def fit(
        cls, samples: Samples, indices: list[int], scaling: Scaling, text_weight: float
    ) -> list[SparseStep]:
        return [SparseStep(scale=[1.0] * samples.bags[index].width) for index in indices]

    def matches(self, step: SparseStep) -> bool:
        return len(step.scale) == len(self.terms) and super().matches(step)

    def usual_range(self) -> tuple[float, float]:
        return 0, np.inf

    def example(self, step: SparseStep) -> str:
        return ", ".join(self.terms[:2])

    def parts(self, cell: Any) -> tuple[str, Spans]:
        text, spans = _as_text(cell), dict[str, list[tuple[int, int]]]()
        for choice, span in _choices(text):
            spans.setdefault(choice, []).append(span)
        return text, spans

    def term_label(self, term: str) -> str:
        return f"{self.name}={term}"

    @cached_property
    def _matcher(self) -> Matcher:
        return category_matcher(self.terms)

    def _codes(self, cell: Any) -> set[int | None] | None:
        """None for a gap. Among the codes, None is a choice that training never saw."""
        text = "" if cell is None else _as_text(cell)
        if not text or text in self._gaps or text.lower() in ALWAYS_MISSING:
            return None
        return {self._matcher.find(choice) for choice, _ in _choices(text)}


def _as_text(cell: Any) -> str:
    return json.dumps(cell, ensure_ascii=False) if isinstance(cell, list) else str(cell).strip()


def _choices(text: str) -> list[tuple[str, tuple[int, int]]]:
    """Each with its place in the text."""
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return [(match[0], match.span()) for match in _CHOICE.finditer(text)]
    spans = (match.span(match.lastindex or 0) for match in _ITEM.finditer(text, 1, len(text) - 1))
    return [(text[start:end], (start, end)) for start, end in spans if start < end]


def _answers(column: Column) -> Iterator[list[str]]:
    """The choices of each distinct cell."""
    text = column.text()
    cells = (value for value in text.values if value not in text.missing)
    return ([choice for choice, _ in _choices(cell)] for cell in cells)
