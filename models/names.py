"""Names of columns and classes. It imports nothing heavy, since the command line uses it."""

from collections.abc import Collection, Sequence

ALL, LINE = "all", "line"
"""What `ids` takes besides the names of columns."""


def apart_from(names: Sequence[str], outputs: Collection[str]) -> list[str]:
    """The input columns' names, with `input_` before any that an output column has too."""
    taken, result = {*names, *outputs}, []
    for name in names:
        free = name
        while name in outputs and free in taken:
            free = f"input_{free}"
        taken.add(free)
        result.append(free)
    return result


def are_booleans(classes: Sequence[object]) -> bool:
    """Whether the classes came from a column of booleans, which are stored as text."""
    return len(classes) == 2 and [str(each).lower() for each in classes] == ["false", "true"]
