"""How a new version differs from the live one, so that like is compared with like."""

from dataclasses import dataclass
from functools import cached_property

from pydantic import JsonValue

from separatrix.models.artifact.card import Card, contract_changes
from separatrix.models.columns.roles import USES
from separatrix.models.fields import Metric
from separatrix.models.recipe import ThresholdOptions
from separatrix.models.splits import FOLDS
from separatrix.models.wording import listed

# A version relies on columns that have this share of its features' importance.
RELIED_ON = 0.02
SPLITS = ("group", "time", "copies")


@dataclass(frozen=True)
class VersionChanges:
    """`imported` says that no request made `new` from `live`, so that no change was asked for."""

    live: Card
    new: Card
    imported: bool = False

    @cached_property
    def unasked(self) -> list[str]:
        """Each way in which callers may break that nobody asked for."""
        if self.imported:
            lost = _constraints(self.live, beyond=self.new)
            lapsed = [f"it does not keep the constraint on {listed(lost, 5)}"] if lost else []
            return contract_changes(self.live, self.new) + lapsed
        live, new = (self._without_asked_columns(card) for card in (self.live, self.new))
        counts = dict(zip(new.classes, new.class_counts, strict=True))
        # A label of a few rows is more likely a slip than a class.
        classes = [label for label in counts if label in live.classes or counts[label] < FOLDS]
        return contract_changes(live, new.model_copy(update={"classes": classes}))

    @property
    def same_task(self) -> bool:
        """Whether the target is the same, and the new version has all the live one's classes."""
        targets = {card.origin.target.casefold() for card in (self.live, self.new) if card.origin}
        return len(targets) <= 1 and {*self.live.classes} <= {*self.new.classes}

    @property
    def same_table(self) -> bool:
        old, new = self.live.origin, self.new.origin
        return bool(old and new and old.sha256 and old.sha256 == new.sha256)

    @property
    def same_split(self) -> bool:
        """Whether the reported scores answer the same question."""
        return all(split_by(self.live, by) == split_by(self.new, by) for by in SPLITS)

    @property
    def stricter_split(self) -> bool:
        """Whether the new version is held out by a group or time that the live one was not."""
        live, new = self.live, self.new
        return any(split_by(new, by) not in (None, split_by(live, by)) for by in SPLITS)

    @property
    def asks_for_split(self) -> bool:
        return any(
            by in ("group", "time")
            for by, _ in _column_options(self.new) - _column_options(self.live)
        )

    @property
    def same_weights(self) -> bool:
        return _weights(self.live) == _weights(self.new)

    @property
    def same_threshold(self) -> bool:
        """Whether it was set in the same way. One rule gives each fit another threshold."""
        return _threshold_rule(self.live) == _threshold_rule(self.new)

    @property
    def drops_a_bias(self) -> bool:
        """Whether a threshold or weights are gone, after which a rare class may go unanswered."""
        had, has = (c.threshold is not None or any(_weights(c)) for c in (self.live, self.new))
        return had and not has

    @property
    def leaks(self) -> set[str]:
        """The columns that the new version's training left out for giving the label away."""
        return {column.name for column in self.new.ignored if column.role == "leak"}

    @cached_property
    def given_up(self) -> list[str]:
        """The columns that were left out on purpose, if the live version's score rests on them."""
        on_purpose = self._asked_columns | (set() if self.imported else self.leaks)
        left_out = on_purpose - {feature.name for feature in self.new.features}
        gone = [feature.name for feature in self.live.features if feature.name in left_out]
        importance = {each.feature: max(each.importance, 0) for each in self.live.importance}
        share = sum(importance.get(name, 0) for name in gone)
        return gone if share >= RELIED_ON * sum(importance.values()) else []

    @property
    def newly_constrained(self) -> list[str]:
        """The columns whose new guarantee was asked for."""
        return [] if self.imported else _constraints(self.new, beyond=self.live)

    @property
    def newly_fought(self) -> list[str]:
        """The columns whose new guarantee goes against the data, as a reversed one does."""
        added = _constraints(self.new, beyond=self.live)
        return [name for name in added if name in self.new.fought_constraints]

    @property
    def live_is_flattered(self) -> bool:
        """Whether the live version's score is known to be too high, as the new one's is not."""
        leaks = self.leaks | {
            name
            for name in self.given_up
            for warning in self.live.warnings
            if warning.code == "possible_leak" and warning.cause.startswith(f"{name} ")
        }
        return (self.same_table and self.stricter_split) or bool(leaks & {*self.given_up})

    @property
    def metrics(self) -> list[Metric]:
        """What to compare by: the probabilities, and a metric that the user named."""
        # Weights shift the probabilities on purpose, and leave the order of the rows to judge.
        metrics: list[Metric] = ["log_loss" if self.same_weights else "roc_auc"]
        if self.new.origin and self.new.origin.metric:
            named = self.new.metric
            # The metrics of answers would judge where each threshold happened to fall.
            is_fair = self.same_weights and self.live.threshold == self.new.threshold
            if named != "log_loss":
                metrics.append(named if is_fair else "roc_auc")
        return list(dict.fromkeys(metrics))

    @cached_property
    def _asked_columns(self) -> set[str]:
        if self.imported:
            return set()
        changed = _column_options(self.live) ^ _column_options(self.new)
        # A column that the file merely lacks loses its options too, though nobody asked.
        present = {*self.new.origin.columns} if self.new.origin else set()
        return {name for _, name in changed} & present

    def _without_asked_columns(self, card: Card) -> Card:
        features = [each for each in card.features if each.name not in self._asked_columns]
        return card.model_copy(update={"features": features})


def split_by(card: Card, option: str) -> str | None:
    """For one of `SPLITS`, the column by which a version's score was held out."""
    return getattr(card.origin, option, None) or card.held_out_by.get(option)


def recipe_value(card: Card, option: str) -> JsonValue:
    return (card.origin.recipe or {}).get(option) if card.origin else None


def _column_options(card: Card) -> set[tuple[str, str]]:
    if not (origin := card.origin):
        return set()
    listed = {(option, name) for option in USES for name in getattr(origin, option)}
    single = {option: recipe_value(card, option) for option in ("key", "weight")}
    single |= {"group": origin.group, "time": origin.time}
    return listed | {(option, str(name)) for option, name in single.items() if name}


def _constraints(card: Card, beyond: Card) -> list[str]:
    """The columns on which one version has a guarantee that the other lacks."""

    def directions(of: Card) -> dict[str, bool]:
        up, down = (of.origin.increasing, of.origin.decreasing) if of.origin else ([], [])
        is_alike = of.positive == card.positive
        return dict.fromkeys(up, is_alike) | dict.fromkeys(down, not is_alike)

    theirs = directions(beyond)
    return [name for name, rises in directions(card).items() if theirs.get(name) != rises]


def _weights(card: Card) -> list[JsonValue]:
    return [card.params.get("class_weight"), card.metrics.weight]


def _threshold_rule(card: Card) -> object:
    rule = [recipe_value(card, name) for name in ThresholdOptions.model_fields]
    return rule if any(rule) else card.threshold
