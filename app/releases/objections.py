"""What can keep a version back, whatever its comparison says.

A broken file fools a comparison, since the live version fails on it too.
"""

import numpy as np
from numpy.typing import NDArray

from separatrix.app.releases.changes import VersionChanges, recipe_value, split_by
from separatrix.models.artifact.card import Card
from separatrix.models.artifact.evaluate import ScoredTable
from separatrix.models.evaluation.comparison import compare_outcomes, compare_reported
from separatrix.models.evaluation.intervals import wilson
from separatrix.models.evaluation.metrics import Metrics, measure
from separatrix.models.evaluation.outcome import Outcome
from separatrix.models.fields import Metric
from separatrix.models.messages import Notice
from separatrix.models.wording import listed

# Of the live version's lead over chance: with less than the first share a score counts as chance,
# and with less than the second the rows are in doubt.
CHANCE_LEAD, DOUBTFUL_LEAD = 0.25, 0.5
# Answers whose balanced accuracy is this close to chance are nearly all the same one.
ONE_ANSWER = 0.025
# A few wild values are outliers. More than this share of the new rows are another unit.
WILD_SHARE, MIN_WILD_ROWS = 0.05, 3
# A threshold is chosen to meet its purpose exactly, so other rows often fall a little short.
PURPOSE_SLACK = 0.02


def unasked_change(changes: VersionChanges, live: int) -> Notice | None:
    if not changes.unasked:
        return None
    cause = f"beside live version {live}, {', and '.join(changes.unasked)}"
    if leaks := [f.name for f in changes.live.features if f.name in changes.leaks]:
        cause += f"; {listed(leaks, 5)} may give the label away, so name that in ignore or in keep"
    return Notice.of("schema_changed", cause)


def below_min_score(metrics: Metrics, metric: Metric, minimum: float | None) -> Notice | None:
    if minimum is None:
        return None
    if (score := getattr(metrics, metric)) is None:
        return Notice.of("below_min_score", f"its {metric} could not be measured")
    if score <= minimum if metric == "log_loss" else score >= minimum:
        return None
    cause = f"its {metric} of {score:.4f} misses min_score={minimum:g}"
    return Notice.of("below_min_score", cause, score=score, min_score=minimum)


def missed_purpose(card: Card, metrics: Metrics, where: str) -> Notice | None:
    """Whether the recall or precision that the threshold was chosen for is clearly not reached."""
    if card.positive is None:
        return None
    positive, confusion = card.classes.index(card.positive), np.array(metrics.confusion_matrix)
    own = metrics.per_class[str(card.positive)]
    worth = (metrics.effective_rows or metrics.rows) / metrics.rows
    for name, among in ("recall", confusion[positive]), ("precision", confusion[:, positive]):
        wanted, rows = recipe_value(card, f"min_{name}"), worth * int(among.sum())
        if not (isinstance(wanted, float | int) and rows):
            continue
        if wilson(share := getattr(own, name), rows)[1] < wanted - PURPOSE_SLACK:
            cause = f"its {name} of {share:.3f} {where} misses min_{name}={wanted:g}"
            return Notice.of("purpose_missed", cause)
    return None


def missed_accuracy(card: Card, outcome: Outcome, where: str) -> Notice | None:
    """Whether the confident answers among these clearly fall short of `target_accuracy`."""
    if card.confidence is None or outcome.probabilities is None:
        return None
    covered = card.confidence.covers(outcome.predicted, outcome.probabilities)
    if not covered.any():
        return None
    confident, target = outcome.take(np.flatnonzero(covered)), card.confidence.target
    accuracy = confident.score("accuracy") or 0
    if wilson(accuracy, confident.effective_rows)[1] >= target - PURPOSE_SLACK:
        return None
    cause = (
        f"the accuracy of its confident answers {where}, {accuracy:.3f}, misses "
        f"target_accuracy={target:g}"
    )
    return Notice.of("purpose_missed", cause)


def unreachable_purpose(changes: VersionChanges) -> Notice | None:
    codes, promise = ["threshold_not_reached"], changes.live.confidence
    # A model that could not yet promise its accuracy must be able to learn its way there.
    if promise is None or promise.threshold is not None:
        codes.append("accuracy_not_reached")
    causes = (each.cause for each in changes.new.warnings if each.code in codes)
    return next((Notice.of("purpose_missed", cause) for cause in causes), None)


def out_of_range(scored: ScoredTable, is_new: NDArray[np.bool_], new: Card) -> Notice | None:
    """`scored` has the live version's answers for the new version's table."""
    # New rows are later than the old ones, and a column that is no longer used does no harm.
    used = {feature.name for feature in new.features} - {split_by(new, "time")}
    total = int(np.count_nonzero(is_new))
    counts = {name: int(is_new[rows].sum()) for name, rows in scored.wild.items() if name in used}
    count, name = max(((count, name) for name, count in counts.items()), default=(0, ""))
    if count < MIN_WILD_ROWS or wilson(count / total, total)[0] < WILD_SHARE:
        return None
    cause = (
        f"in {count:,} of the {total:,} new rows, {name} is far outside the range that the live "
        "version was trained on, so check its unit"
    )
    return Notice.of("out_of_range", cause, column=name, rows=count)


def at_chance(changes: VersionChanges) -> Notice | None:
    """Whether the new version's own score shows it to be guessing, where the live one is not."""
    if changes.live_is_flattered or not changes.same_task:
        return None
    live, new = changes.live.metrics, changes.new.metrics
    if _has_fallen(live, new, CHANCE_LEAD):
        return _worse("it does no better than chance, unlike the live version, so check the file")
    # Where something was asked for, the comparison makes allowances that could hide this.
    is_allowed_for = (
        changes.given_up
        or changes.newly_constrained
        or not (changes.same_threshold and changes.same_weights and changes.same_split)
    )
    gives_one_answer = new.balanced_accuracy < _chance(new, "balanced_accuracy") + ONE_ANSWER
    has_fallen = _is_lower(live, new, "balanced_accuracy") or _is_lower(live, new, "accuracy")
    if is_allowed_for and gives_one_answer and has_fallen and not changes.drops_a_bias:
        return _worse("its answers are no better than always giving the same one")
    return None


def spoilt_rows(changes: VersionChanges, theirs: Outcome, ours: Outcome) -> Notice | None:
    """Whether the new rows, of which these are both versions' outcomes, have lost their signal."""
    if changes.live_is_flattered:
        return None
    live, new = changes.live.metrics, measure(ours, [*map(str, range(ours.n_classes))], "")
    rows = f"on the {new.rows:,} new rows"
    if _has_fallen(live, new, CHANCE_LEAD):
        return _worse(f"{rows} it does no better than chance, so check them")
    if changes.given_up or changes.asks_for_split or not _has_fallen(live, new, DOUBTFUL_LEAD):
        return None
    # If the world has changed, the new version learns to tell the rows apart better than the old.
    metric = _skill_metric(live, new)
    if compare_outcomes({"live": theirs, "new": ours}, metric, "").verdict == "better":
        return None
    before, now = getattr(live, metric), getattr(new, metric)
    return _worse(
        f"{rows} its {metric} is {now:.3f}, where the live version's own rows gave {before:.3f}, "
        "and learning from them did not help, so check them"
    )


def _worse(cause: str) -> Notice:
    return Notice.of("worse_than_live", cause)


def _has_fallen(live: Metrics, new: Metrics, share: float) -> bool:
    """Whether `new` is clearly lower, and keeps under this share of the lead over chance."""
    metric = _skill_metric(live, new)
    chance, score = _chance(new, metric), getattr(new, metric)
    lead = getattr(live, metric) - _chance(live, metric)
    may_be_chance = new.intervals.get(metric, [score])[0] <= chance
    return bool(may_be_chance or score - chance < share * lead) and _is_lower(live, new, metric)


def _is_lower(live: Metrics, new: Metrics, metric: Metric) -> bool:
    return compare_reported({"live": live, "new": new}, metric, "").verdict == "worse"


def _skill_metric(*reports: Metrics) -> Metric:
    """One that neither a rare class nor a threshold distorts, as far as there is one."""
    return "balanced_accuracy" if any(each.roc_auc is None for each in reports) else "roc_auc"


def _chance(metrics: Metrics, metric: Metric) -> float:
    present = sum(each.support > 0 for each in metrics.per_class.values())
    return 0.5 if metric == "roc_auc" else 1 / max(present, 2)
