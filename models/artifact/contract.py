"""What the callers of a model depend on, and how another version's differs."""

from separatrix.models.artifact.card import Card
from separatrix.models.wording import listed


def contract_changes(old: Card, new: Card) -> list[str]:
    """Each way in which `new` may fail a caller of `old`."""
    changes = []
    if (before := _required(old)) != (after := _required(new)):
        had, has = dict(before), dict(after)
        parts = {
            "adds": [name for name in has if name not in had],
            "lacks": [name for name in had if name not in has],
            "changes the type of": [name for name in has if had.get(name, has[name]) != has[name]],
        }
        how = [f"{verb} {listed(which, 5)}" for verb, which in parts.items() if which]
        changes.append(f"its input columns differ (it {' and '.join(how) or 'reorders them'})")
    if old.classes != new.classes:
        changes.append(f"its classes are {listed(new.classes, 5)} and not {listed(old.classes, 5)}")
    if old.origin and new.origin and old.origin.target.casefold() != new.origin.target.casefold():
        changes.append(f"its target is {new.origin.target} and not {old.origin.target}")
    return changes


def takes_same_rows(old: Card, new: Card) -> bool:
    """Whether `new` takes every row that `old` does, as a canary must."""
    return _required(old) == _required(new)


def _required(card: Card) -> list[tuple[str, str]]:
    # Sparse columns that a model does not know are ignored, so their number may change.
    return [("the sparse columns" if f.columns else f.name, f.type) for f in card.features]
