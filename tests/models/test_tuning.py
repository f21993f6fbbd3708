import io
import pickle
from dataclasses import replace

import numpy as np
import pytest

from separatrix.models.artifact.format import write_artifact
from separatrix.models.learning.learner import Chain
from separatrix.models.pipeline import Cutoff
from separatrix.models.splits import choose_validation
from separatrix.models.svm.fit import fit_chains
from separatrix.models.svm.params import SVMParams
from separatrix.models.training.fit import train
from separatrix.models.tuning import choose, run_here
from separatrix.models.tuning.inner_splits import inner_splits
from separatrix.models.tuning.tasks import run_task
from tests.models.reference import fit_svm
from tests.models.tables import blobs, goal_for, numbers, rings, trained, warnings_of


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
    assert len(tried) == len(tuned.card.leaderboard) > 28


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


def test_a_longer_table_is_halved_on_growing_samples():
    board = trained(blobs((1500, 1500)), {"softmax": {}}, tune=True).card.leaderboard
    rows = [entry.rows for entry in board]
    assert rows == sorted(rows, reverse=True)
    assert set(rows) == {250, 600, 1800}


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
        assert view.visible
        for index, visible in view.visible.items():
            split = inner.splits[index]
            assert not np.isin(split.test, split.train).any()
            assert not np.isin(reported.test, [*split.train, *split.test[visible]]).any()


def test_spoiling_a_folds_rows_cannot_change_the_recipe_that_they_score():
    samples = rings()
    goal, validation = goal_for(samples, tune=True), choose_validation(samples.y, 0)
    spoiled, held = samples.y.copy(), validation.splits[0].test
    spoiled[held] = 1 - spoiled[held]
    before, after = (
        choose(replace(samples, y=y), goal, validation, lambda _: None, run_here)
        for y in (samples.y, spoiled)
    )
    assert after.blind_recipes[0] == before.blind_recipes[0]
    assert after.blind_recipes[1:] != before.blind_recipes[1:]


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


def test_a_candidate_too_slow_for_the_time_limit_is_dropped_with_a_note():
    def slow_svms(samples, tasks, progress):
        for results in run_here(samples, tasks, progress):
            yield {
                key: replace(result, seconds=1000) if key[1].algorithm == "svm" else result
                for key, result in results.items()
            }

    card = train(rings(), goal_for(rings()), None, slow_svms).card
    assert card.algorithm == "softmax"
    assert "time limit" in card.leaderboard[1].note
    assert "time_limit" in warnings_of(card)["search_cut_short"]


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
