"""The gate on real fits, with no service around it."""

import hashlib
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from separatrix.app.releases.comparing import Rival, examine
from separatrix.app.releases.gate import Live, Proposal, decide
from separatrix.models.artifact import Predictor
from separatrix.models.columns.roles import assign_roles
from separatrix.models.columns.survey import survey
from separatrix.models.recipe import Recipe
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.read import read_table
from separatrix.models.training.data import prepare
from separatrix.models.training.model import fit_model
from tests.samples import columns, noisy_rows

WEIGHTS = np.array([1.6, -1.2, 0.8, 0.5, 0])


def rows(seed, count=1000, first_day=0, intercept=0, weights=WEIGHTS):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, len(weights))).round(4)
    y = x @ weights + intercept + rng.logistic(size=count) > 0
    features = {f"x{i}": column for i, column in enumerate(x.T)}
    return {**features, "day": first_day + np.arange(count), "y": np.where(y, "yes", "no")}


def joined(*tables):
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def shuffled(table):
    return table | {"y": np.random.default_rng(0).permutation(table["y"])}


class Fit:
    """A version as its job has it, which is with more evidence than `train_model` keeps."""

    def __init__(self, table, suspects=True, **options):
        file = columns(**table)
        self.table = read_table(file, ReadOptions())
        defaults = {"target": "y", "algorithm": "softmax", "ignore": ["day"]}
        recipe, summaries = Recipe(**defaults | options), survey(self.table)
        roles = assign_roles(self.table, summaries, recipe, None)
        data = prepare(self.table, summaries, roles, Limits())
        source = {"recipe": recipe.recorded(roles), "sha256": hashlib.sha256(file).hexdigest()}
        data = replace(data, origin=data.origin.model_copy(update=source))
        if not suspects:
            data = replace(data, keys={})
        self.model = Predictor(fit_model(data, recipe))
        self.card = self.model.card


def gate(live, new, imported=False, **asked):
    rival = Rival(1, live.model, live.model.evidence.fingerprints, lambda: live.table)
    findings = examine(new.model, rival, None if imported else lambda: new.table, None, imported)
    new = Proposal(new.card, findings=findings, imported=imported, **asked)
    return decide(new, Live(1, live.card))


def reason(live, new, **asked):
    return gate(live, new, **asked).release.reason


@cache
def good():
    return Fit(rows(0))


def vaguer(fit, more):
    """The same fit, its held-out probabilities flattened until the log loss is this much more."""

    def flattened(outcome):
        for power in np.arange(1, 0, -0.005):
            raised = outcome.probabilities**power
            flat = replace(outcome, probabilities=raised / raised.sum(axis=1, keepdims=True))
            if flat.score("log_loss") >= (1 + more) * outcome.score("log_loss"):
                break
        return flat

    evidence, held_out = fit.model.evidence, flattened(fit.model.evidence.held_out)

    fit.model.evidence = replace(evidence, held_out=held_out)
    return fit


@pytest.mark.parametrize("by_time", [False, True], ids=["random", "time"])
@pytest.mark.parametrize("intercept", [0, -4.6], ids=["even", "rare"])
@pytest.mark.parametrize("rule", [{}, {"min_recall": 0.8}], ids=["plain", "min_recall"])
def test_equal_candidates_go_live_and_vaguer_ones_stay_out(by_time, intercept, rule, exhaustive):
    """Each candidate has a fresh table, on 1,000 rows of which the two are compared."""
    options = rule | ({"time": "day", "test_size": 0.5} if by_time else {})
    equal, worse = [], []
    size, learned = (2000, 1000) if by_time else (1000, 800)
    for seed in range(40 if exhaustive else 1):
        # As many rows as the candidate learns from while it is tested.
        live = Fit(rows(2 * seed, learned, 0, intercept), **options)
        new = Fit(rows(2 * seed + 1, size, size, intercept), **options)
        decision = gate(live, new)
        assert decision.comparison is None or decision.comparison.rows == 1000
        equal.append(decision.release)
        worse.append(gate(live, vaguer(new, 0.25)).release)
    went_live = np.mean([each.live for each in equal])
    better = np.mean([each.reason == "better" for each in equal])
    stayed_out = np.mean([not each.live for each in worse])
    print(f"equal: {went_live:.1%} live, {better:.1%} better; worse: {stayed_out:.1%} out")
    assert (went_live >= 0.9, better <= 0.1, stayed_out >= 0.95) == (True, True, True)


@pytest.mark.parametrize("seed", [0, 1], ids=["the same rows", "new rows"])
def test_the_same_accuracy_with_vaguer_probabilities_is_worse(seed):
    vague = Fit(rows(seed), params={"C": 0.002})
    assert vague.card.metrics.accuracy > good().card.metrics.accuracy - 0.03
    decision = gate(good(), vague)
    assert (decision.release.reason, decision.comparison.metric) == ("worse_than_live", "log_loss")
    assert decision.comparison.rows == 1000
    forced = gate(good(), vague, promote=True).release
    assert (forced.live, forced.reason, "although it is worse" in forced.message) == (
        True,
        "forced",
        True,
    )
    assert "besides, it is worse" in gate(good(), vague, promote=False).release.message
    assert reason(vague, good(), promote="if_better") == "better"


def test_a_difference_that_is_sure_but_small_decides_nothing():
    decision = gate(Fit(rows(0, 8000)), Fit(rows(0, 8000), params={"C": 0.01}))
    assert decision.comparison.interval[0] > 0
    assert decision.release.reason == "not_worse"


def test_a_named_metric_counts_beside_log_loss():
    live, new = (Fit(rows(seed), metric="accuracy") for seed in (0, 1))
    held = new.model.evidence.held_out
    wrong = np.where(np.arange(1000) % 5, held.predicted, 1 - held.y)
    new.model.evidence = replace(new.model.evidence, held_out=replace(held, predicted=wrong))
    decision = gate(live, new)
    assert (decision.release.reason, decision.comparison.metric) == ("worse_than_live", "accuracy")


@pytest.mark.parametrize("asked", [{}, {"time": "day"}, {"class_weight": "balanced"}])
@pytest.mark.parametrize("seed", [0, 1], ids=["the same rows", "new rows"])
def test_a_model_at_chance_stays_out_whatever_else_is_asked(seed, asked):
    assert reason(good(), Fit(shuffled(rows(seed)), **asked)) == "worse_than_live"


def test_an_import_is_judged_on_the_live_versions_rows():
    assert reason(good(), Fit(rows(1)), imported=True) == "not_worse"
    assert reason(good(), Fit(rows(1, weights=-WEIGHTS)), imported=True) == "worse_than_live"
    assert reason(good(), Fit(rows(1), ignore=["day", "x4"]), imported=True) == "schema_changed"


def test_weights_and_thresholds_that_were_asked_for_are_not_held_against_a_fit():
    live, table = Fit(rows(0, intercept=-4)), rows(1, intercept=-4)
    for asked in {"class_weight": "balanced"}, {"min_recall": 0.95, "metric": "accuracy"}:
        new = Fit(table, **asked)
        assert (reason(live, new), reason(new, live)) == ("not_worse", "not_worse")
    assert reason(live, Fit(table, threshold=0.0)) == "worse_than_live"


def test_leaving_out_a_leak_is_intended_and_leaving_out_everything_is_not():
    def leaky(seed):
        table, rng = rows(seed), np.random.default_rng(seed + 9)
        return table | {"refund": (3 * (table["y"] == "yes") + rng.normal(size=1000)).round(3)}

    live = Fit(leaky(0), keep=["refund"])
    for seed in 0, 1:
        decision = gate(live, Fit(leaky(seed), ignore=["day", "refund"]))
        assert (decision.release.reason, decision.comparison) == ("intended_change", None)
    assert reason(live, Fit(rows(1))) == "schema_changed"
    assert reason(good(), Fit(rows(0), ignore=["day", "x0", "x1", "x2", "x3"])) == "worse_than_live"
    # A column that did not matter excuses nothing.
    assert (
        reason(good(), Fit(rows(1), ignore=["day", "x4"], params={"C": 0.002})) == "worse_than_live"
    )


def test_a_leak_that_training_drops_by_itself_waits_for_a_word_from_the_user():
    def leaky(*made):
        table = rows(*made)
        return table | {"status": np.where(table["y"] == "yes", "lost", "paid")}

    live, table = Fit(leaky(0, 90)), leaky(1)  # Too few rows for the leak to be left out.
    release = gate(live, Fit(table)).release
    assert (release.reason, "name that in ignore" in release.message) == ("schema_changed", True)
    assert reason(live, Fit(table, ignore=["day", "status"])) == "intended_change"


def test_a_feature_that_is_named_as_the_key_is_left_out_on_purpose():
    table = rows(0) | {"x4": np.random.default_rng(3).permutation(1000) / 997}
    live, new = Fit(table), Fit(table, key="x4")
    assert len(new.card.features) == len(live.card.features) - 1
    assert reason(live, new) == "not_worse"


def test_a_missed_min_score_does_not_hide_that_the_rows_are_spoilt():
    """A later threshold may meet the score, and must then still know of the rows."""
    new = rows(1, 300)
    spoilt = Fit(joined(rows(0), new | {"x0": new["x0"] * 100}))
    objections = gate(good(), spoilt, min_score=0.99).objections
    assert [each.code for each in objections] == ["below_min_score", "out_of_range"]


def test_an_honest_split_replaces_a_flattering_one():
    rng = np.random.default_rng(0)
    subject = rng.integers(40, size=600)
    features = {
        f"x{i}": (rng.normal(size=40)[subject] + rng.normal(0, 0.1, 600)).round(3)
        for i in range(25)
    }
    table = features | {"day": subject, "y": np.where(subject % 2, "yes", "no")}
    honest = Fit(table, group="day")
    # As a version is that was trained before other splits were tried unasked.
    unchecked = Fit(table, suspects=False)
    assert honest.card.metrics.accuracy < unchecked.card.metrics.accuracy - 0.2
    assert reason(unchecked, honest) == "intended_change"
    assert reason(honest, unchecked, promote="if_better") == "not_better"


def test_a_score_that_copies_flattered_does_not_keep_an_honest_version_back(monkeypatch):
    table = {name: np.repeat(values, 3) for name, values in noisy_rows(200).items()}
    options = {"algorithm": "svm", "params": {"C": 100}, "ignore": []}
    honest = Fit(table, **options)
    # As in a release that did not look for copies.
    monkeypatch.setattr("separatrix.models.training.fit.copies_key", lambda _: {})
    unchecked = Fit(table, **options)
    assert honest.card.metrics.accuracy < unchecked.card.metrics.accuracy - 0.2
    assert reason(unchecked, honest) == "intended_change"


@pytest.mark.parametrize("seed", [0, 1], ids=["the same rows", "new rows"])
def test_with_a_new_class_the_shared_ones_are_compared(seed):
    third = rows(7, 200)
    third |= {"x4": third["x4"] + 3, "y": np.full(200, "maybe")}
    decision = gate(good(), Fit(joined(rows(seed), third)))
    assert (decision.release.reason, decision.comparison.rows) == ("not_worse", 1000 * seed)
    assert reason(good(), Fit(joined(rows(seed), third), params={"C": 0.002})) == "worse_than_live"
    slip = {name: column[:2] for name, column in third.items()}
    assert reason(good(), Fit(joined(rows(seed), slip))) == "schema_changed"


@pytest.mark.parametrize("one_date", [False, True])
def test_by_time_the_candidate_learns_from_the_earlier_new_rows(one_date):
    old = rows(0, 2000)
    live = Fit(old, time="day")

    def after(new):
        new = new | {"day": np.full(500, 2000)} if one_date else new
        return gate(live, Fit(joined(old, new), time="day"))

    changed = after(rows(1, 500, 2000, weights=np.array([1.6, -1.2, 0.8, 0.5, 4])))
    assert (changed.release.reason, changed.comparison.rows) == ("better", 250)
    assert after(rows(1, 500, 2000)).release.reason == "not_worse"
    spoilt = after(shuffled(rows(1, 500, 2000)))
    assert (spoilt.release.reason, spoilt.comparison) == ("worse_than_live", None)


def test_new_rows_whose_labels_are_partly_spoilt_stay_out():
    new = rows(1)
    new["y"][:650] = shuffled(new)["y"][:650]
    release = gate(good(), Fit(joined(rows(0), new))).release
    assert (release.reason, "did not help" in release.message) == ("worse_than_live", True)


@pytest.mark.parametrize("count", [20, 300])
def test_new_rows_in_another_unit_stay_out_and_are_not_called_better(count):
    new = rows(1, count)
    decision = gate(good(), Fit(joined(rows(0), new | {"x0": new["x0"] * 100})))
    (objection,) = decision.objections
    assert (decision.release.reason, objection.context["column"]) == ("out_of_range", "x0")
    assert decision.comparison is None or decision.comparison.verdict != "better"


def test_a_missed_purpose_keeps_a_version_out():
    live, old = Fit(rows(0, 3000), min_recall=0.9), rows(0, 3000)
    harder = Fit(joined(old, rows(1, 600, weights=WEIGHTS * 0.45)), min_recall=0.9)
    assert reason(live, harder) == "purpose_missed"
    assert reason(good(), Fit(rows(1)), min_score=0.99, promote=True) == "below_min_score"


def test_a_release_made_meanwhile_is_not_overruled_by_an_older_comparison():
    new, live = Fit(rows(1)), good()
    findings = examine(
        new.model, Rival(1, live.model, live.model.evidence.fingerprints), lambda: new.table
    )
    late = Live(2, live.card)
    assert decide(Proposal(new.card, findings=findings), late).release.reason == "not_compared"
    assert decide(Proposal(new.card, True, None, 1), late).release.reason == "live_changed"
    assert decide(Proposal(new.card), late).release.reason == "not_worse"


def test_confident_answers_that_miss_their_target_on_new_rows_keep_a_version_back():
    live = Fit(rows(0, 3000), target_accuracy=0.85)
    alike, noisier = rows(1, 400), rows(1, 400, weights=WEIGHTS / 2.5)
    assert gate(live, Fit(joined(rows(0, 3000), alike), target_accuracy=0.85)).release.live
    new = Fit(joined(rows(0, 3000), noisier), target_accuracy=0.85)
    rival = Rival(1, live.model, live.model.evidence.fingerprints)
    objections = examine(new.model, rival, lambda: new.table).objections
    assert any("misses target_accuracy=0.85" in each.cause for each in objections)


def test_a_new_constraint_excuses_a_lower_score_unless_it_fights_the_data():
    weak = {"positive": "yes", "params": {"C": 0.003}}
    assert reason(good(), Fit(rows(0), decreasing=["x1"], **weak)) == "intended_change"

    backwards = Fit(rows(0), positive="yes", increasing=["x1"])
    release = gate(good(), backwards).release
    assert (release.live, release.reason) == (False, "worse_than_live")
    assert release.message.endswith("the data go against the new constraint on x1")
    assert reason(good(), backwards, promote=True) == "forced"
    # Once it is accepted, it is not held against the next constraint.
    assert reason(backwards, Fit(rows(0), increasing=["x0", "x1"], **weak)) == "intended_change"


@pytest.mark.parametrize(("effect", "expected"), [(-0.2, "not_worse"), (-0.4, "worse_than_live")])
def test_a_constraint_that_fights_the_data_may_cost_only_a_little(effect, expected):
    table = rows(0, 6000, weights=np.array([2, effect]))
    free, bound = Fit(table), Fit(table, positive="yes", increasing=["x1"])
    assert bound.card.fought_constraints == ["x1"]
    assert 1 < bound.card.metrics.log_loss / free.card.metrics.log_loss < 1.05
    assert reason(free, bound) == reason(free, bound, imported=True) == expected


def test_an_old_or_imported_constraint_excuses_nothing():
    rule, weak = {"positive": "yes", "increasing": ["x1"]}, {"params": {"C": 0.003}}
    live = Fit(rows(0), **rule)
    assert reason(good(), live, imported=True) == "worse_than_live"
    assert reason(live, Fit(rows(0), **rule, **weak)) == "worse_than_live"
    assert reason(live, Fit(rows(0), positive="no", decreasing=["x1"], **weak)) == "worse_than_live"
    assert reason(good(), Fit(shuffled(rows(1)), **rule)) == "worse_than_live"

    assert reason(live, good()) == "better"
    unasked = gate(live, good(), imported=True).release
    assert (unasked.live, "does not keep the constraint on x1" in unasked.message) == (False, True)


def undersampled(seed, count=8000):
    """With a fifth of the common class, and the weights that make up for that."""
    table = rows(seed, count, intercept=-3)
    kept = (table["y"] == "yes") | (np.random.default_rng(seed).random(count) < 0.2)
    table["w"] = np.where(table["y"] == "yes", 1, 5)
    return {name: column[kept] for name, column in table.items()}


def test_row_weights_may_come_and_go_and_both_versions_are_judged_by_the_newer_ones():
    table = undersampled(0)
    plain, weighted = Fit(table, ignore=["day", "w"]), Fit(table, weight="w")
    for live, new in (plain, weighted), (weighted, plain):
        decision = gate(live, new)
        assert (decision.release.live, decision.comparison.metric) == (True, "roc_auc")
    grown = Fit(joined(table, undersampled(1)), weight="w", min_precision=0.5)
    decision = gate(weighted, grown)
    assert (decision.release.reason, decision.comparison.metric) == ("not_worse", "log_loss")
    assert decision.comparison.rows > 1000
    assert abs(decision.comparison.difference) < 0.01


def test_rows_that_weigh_nothing_are_not_held_against_a_version():
    old, wild = rows(0) | {"w": np.ones(1000)}, shuffled(rows(1, 300)) | {"w": np.zeros(300)}
    wild["x0"] = wild["x0"] * 1000
    new = rows(2, 300) | {"w": np.ones(300)}
    assert gate(Fit(old, weight="w"), Fit(joined(old, wild, new), weight="w")).release.live


def test_naming_a_segment_does_not_excuse_a_new_input():
    table = rows(0, 300)
    new = Fit(table | {"extra": np.arange(300) % 3}, segments=["extra"])
    assert gate(Fit(table), new).release.reason == "schema_changed"
