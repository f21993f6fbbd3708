import io
import pickle
from dataclasses import replace

import numpy as np
import pytest

from separatrix.models.artifact.format import write_artifact
from separatrix.models.learning.learner import Chain
from separatrix.models.pipeline import Configuration, Cutoff
from separatrix.models.progress import Progress
from separatrix.models.splits import choose_validation
from separatrix.models.svm.fit import fit_chains
from separatrix.models.svm.params import SVMParams
from separatrix.models.training.fit import train
from separatrix.models.tuning.inner_splits import inner_splits
from separatrix.models.tuning.search import Search
from separatrix.models.tuning.tasks import run_here, run_task
from tests.models.reference import fit_svm
from tests.models.tables import blobs, goal_for, numbers, rings, trained, warnings_of

AUTO = {"tune": True, "basis": "auto", "rank_by": "log_loss"}


def as_bytes(artifact):
    file = io.BytesIO()
    write_artifact(artifact, file)
    return file.getvalue()


@pytest.fixture(scope="module")
def tuned():
    return trained(rings(), tune=True)


def test_the_svm_wins_where_the_boundary_is_curved(tuned):
    card = tuned.card
    assert card.algorithm == "svm"
    assert card.metrics.accuracy > 0.85
    assert card.metrics.method == "nested stratified 5-fold cross-validation"
    assert card.leaderboard[0].params == card.params
    assert not card.warnings


def test_the_leaderboard_has_the_defaults_and_a_grid(tuned):
    tried = {(e.algorithm, e.params["C"], e.params.get("gamma")) for e in tuned.card.leaderboard}
    assert {("softmax", 1, None), ("svm", 1, "scale")} <= tried
    assert len(tried) == len(tuned.card.leaderboard) > 24


def test_the_cards_params_refit_the_winner_exactly(tuned):
    again = trained(rings(), {tuned.card.algorithm: tuned.card.params})
    raw = rings().raw
    assert np.array_equal(again.pipeline.classify(raw)[1], tuned.pipeline.classify(raw)[1])


def test_tasks_give_the_same_model_when_pickled_and_run_in_another_order(tuned):
    def elsewhere(samples, tasks, progress):
        for task in reversed(tasks):
            yield pickle.loads(pickle.dumps(run_task(samples, pickle.loads(pickle.dumps(task)))))

    again = train(rings(), goal_for(rings(), tune=True), None, elsewhere)
    assert as_bytes(again) == as_bytes(tuned)


def test_softmax_wins_a_tie():
    card = trained(blobs(distance=20), tune=True).card
    assert max(e.score for e in card.leaderboard if e.algorithm == "svm") == 1
    assert (card.algorithm, card.params["C"]) == ("softmax", 1)


def test_what_the_user_fixed_is_not_searched():
    board = trained(rings(), {"svm": {"C": 3}}, tune=True).card.leaderboard
    assert {entry.params["C"] for entry in board} == {3}
    assert len({entry.params["gamma"] for entry in board}) > 4


def test_without_tuning_two_algorithms_are_compared_as_given():
    board = trained(rings(), {"softmax": {"C": 7}, "svm": {}}).card.leaderboard
    assert [(entry.algorithm, entry.params["C"]) for entry in board] == [("svm", 1), ("softmax", 7)]


def test_on_random_labels_the_reported_score_is_chance_though_the_winners_is_not():
    reported, winning = [], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        noise = numbers(rng.normal(size=(60, 4)), rng.permutation(60) % 2)
        card = trained(noise, {"svm": {"probability": False}}, tune=True).card
        reported.append(card.metrics.accuracy)
        winning.append(card.leaderboard[0].score)
    assert np.mean(reported) == pytest.approx(0.5, abs=0.05)
    assert np.mean(winning) > np.mean(reported) + 0.02


@pytest.mark.parametrize(
    ("rows", "test_size"), [(90, None), (3000, None), (12_000, None), (90, 0.3)]
)
def test_no_search_fits_or_scores_on_the_rows_that_report_on_it(rows, test_size):
    y = np.arange(rows) % 3
    validation = choose_validation(y, 0, test_size)
    inner = inner_splits(y, validation, 0)
    for reported, view in zip(validation.splits, inner.views, strict=False):
        assert view
        for index, visible in view.items():
            split = inner.splits[index]
            assert not np.isin(split.test, split.train).any()
            assert not np.isin(reported.test, [*split.train, *split.test[visible]]).any()


def test_spoiling_a_folds_labels_changes_none_of_its_reported_predictions():
    samples = rings(200)
    search = Search(samples, goal_for(samples, **AUTO), run_here)
    spoiled, held = samples.y.copy(), search.validation.splits[0].test
    spoiled[held] = 1 - spoiled[held]
    other = Search(replace(samples, y=spoiled), goal_for(samples, **AUTO), run_here)
    other.validation = search.validation
    reported = []
    for each in search, other:
        each.screen(Progress())
        reported.append(each.cross_validate(Progress())[0].probabilities)
    before, after = (np.split(each, [len(held)]) for each in reported)
    # A solver's path depends on the other finalists, so it stops at a slightly different point.
    np.testing.assert_allclose(after[0], before[0], atol=0.02)
    assert other.blind_configurations[0] == search.blind_configurations[0]
    assert np.abs(after[1] - before[1]).max() > 0.2


def test_every_row_has_held_out_probabilities_however_long_the_table(monkeypatch):
    monkeypatch.setattr("separatrix.models.splits.HOLDOUT_FROM_ROWS", 100)
    samples = blobs((50, 50, 50))
    evidence = trained(samples, {"softmax": {}}, **AUTO).evidence
    assert sorted(evidence.held_out_rows) == list(range(150))
    assert evidence.held_out.probabilities.shape == (150, 3)
    assert np.array_equal(evidence.held_out.y, samples.y[evidence.held_out_rows])


def test_the_live_versions_settings_are_tried_unless_others_are_fixed():
    live = [Configuration(SVMParams(C=3, gamma=0.7), basis="ramps")]
    for fixed, C in ({}, 3), ({"C": 5}, 5):
        board = trained(
            rings(60), {"svm": fixed}, live=live, test_size=0.2, **AUTO
        ).card.leaderboard
        assert ("ramps", C, 0.7) in {(e.basis, e.params["C"], e.params["gamma"]) for e in board}


def test_a_blends_svm_has_a_bounded_number_of_rows(monkeypatch):
    monkeypatch.setattr("separatrix.models.tuning.space.SQUARED_ROWS", 100)
    monkeypatch.setattr("separatrix.models.tuning.space.HINGE_ROWS", 100)
    samples = rings(400)
    artifact = trained(samples, {"softmax": {"solver": "gd", "max_iter": 5}, "svm": {}}, **AUTO)
    assert (artifact.card.algorithm, artifact.card.leaderboard[0].rows) == ("svm", 100)
    svm = artifact.pipeline.classifier
    assert len(svm.support) <= 125 < svm.support.max()
    np.testing.assert_allclose(
        svm.support_vectors, artifact.pipeline.transform(samples.raw[svm.support])
    )


def test_the_search_does_not_undo_class_weights():
    balanced = {"svm": {"class_weight": "balanced"}}
    card = trained(blobs((270, 30), distance=1.5, width=6), balanced, tune=True).card
    assert card.metrics.per_class["c1"].recall > 0.6


def test_a_failing_candidate_is_noted_and_the_rest_go_on():
    hard_margin = {"softmax": {}, "svm": {"C": "inf", "kernel": "linear"}}
    card = trained(blobs(distance=1), hard_margin, tune=True).card
    assert card.algorithm == "softmax"
    (failed,) = [entry for entry in card.leaderboard if entry.algorithm == "svm"]
    assert failed.score is None
    assert "hard margin" in failed.note


def test_with_no_time_to_search_the_default_is_fitted_and_the_card_says_so():
    card = trained(rings(), tune=True, tune_seconds=1e-9).card
    assert (card.algorithm, card.params["C"]) == ("softmax", 1)
    assert "tune_seconds" in warnings_of(card)["search_cut_short"]


class Clock:
    now = 0.0

    def monotonic(self):
        return self.now


def test_a_clock_that_races_changes_nothing(monkeypatch):
    def racing(samples, tasks, progress):
        for task in tasks:
            clock.now += 10_000
            yield run_task(samples, task, progress)

    goal, clock = goal_for(rings(80), **AUTO), Clock()
    calm = train(rings(80), goal)
    monkeypatch.setattr("separatrix.models.tuning.search.time", clock)
    assert as_bytes(train(rings(80), goal, None, racing)) == as_bytes(calm)


def test_the_budget_interrupts_a_task_and_keeps_what_was_scored(monkeypatch):
    clock, finished = Clock(), []
    monkeypatch.setattr("separatrix.models.tuning.search.time", clock)

    def slow_svms(samples, tasks, progress):
        for task in tasks:
            clock.now += 30 * any(candidate.algorithm == "svm" for _, candidate in task.fits)
            finished.append(run_task(samples, task, progress))
            yield finished[-1]

    goal = goal_for(rings(), tune=True, tune_seconds=20)
    card = train(rings(), goal, None, slow_svms).card
    assert len(finished) == 1
    assert {e.algorithm for e in card.leaderboard if e.score is not None} == {"softmax"}
    assert "search_cut_short" in warnings_of(card)


@pytest.mark.parametrize(
    ("options", "low", "high"),
    [
        ({"metric": "log_loss"}, 0, 0.4),
        ({"metric": "roc_auc"}, 0.95, 1),
        ({"metric": "f1", "cutoff": Cutoff(1, 0.2)}, 0.8, 1),
    ],
)
def test_svm_candidates_are_scored_on_probabilities(options, low, high):
    card = trained(rings(), {"softmax": {"C": 1}, "svm": {"C": 4}}, tune=True, **options).card
    assert (card.algorithm, card.metric) == ("svm", options["metric"])
    assert low < card.leaderboard[0].score <= high
    assert all(entry.score is not None for entry in card.leaderboard)


@pytest.mark.parametrize("counts", [(1, 1), (2, 1), (2, 2), (3, 3), (20, 2, 1)])
@pytest.mark.parametrize("metric", ["accuracy", "roc_auc"])
def test_the_smallest_tables_can_be_tuned(counts, metric):
    samples = blobs(counts, distance=9)
    artifact = trained(samples, {"softmax": {}, "svm": {"C": 1}}, tune=True, metric=metric)
    assert artifact.pipeline.classify(samples.raw)[1].shape == (sum(counts), len(counts))
    assert artifact.card.leaderboard[0].params == artifact.card.params


def test_chains_reach_the_optima_of_separate_fits_in_fewer_steps():
    samples = blobs((150, 150, 150), distance=1)
    chains = [
        Chain(
            samples.raw[rows],
            samples.y[rows],
            [SVMParams(C=C, gamma=gamma, probability=False) for C in costs],
        )
        for rows, gamma, costs in [(slice(None), 0.1, (1, 2, 4)), (slice(0, None, 2), 0.5, (1, 2))]
    ]
    warm_steps = cold_steps = 0
    for chain, models in zip(chains, fit_chains(chains, 3), strict=True):
        for params, model in zip(chain.params, models, strict=True):
            alone = fit_svm(chain.X, chain.y, 3, params)
            assert model.converged
            assert model.dual_objective == pytest.approx(alone.dual_objective, rel=1e-5)
            warm_steps += model.n_iter.sum()
            cold_steps += alone.n_iter.sum()
    assert warm_steps < cold_steps
