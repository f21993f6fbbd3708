"""Accuracy in service, its verdicts, and the choice of rows to review."""

import numpy as np
import pytest

from separatrix.models.evaluation.decay import (
    HISTORY,
    Labelled,
    Score,
    Stratum,
    judge,
    judge_stream,
    stratified,
)
from separatrix.models.evaluation.doubt import margins, varied
from separatrix.models.pipeline import Cutoff

LABELS = [Labelled(0, "ordinary", False), Labelled(0, "ordinary", True)]


def is_ever_decayed(rights, looks, held_out):
    labels = [LABELS[each] for each in rights.tolist()]
    for seen in looks:
        days = {(0, "ordinary"): Stratum(seen, seen, int(rights[:seen].sum()))}
        if judge_stream(labels[:seen][::-1][:HISTORY], days, held_out).status == "decayed":
            return True
    return False


def held_out(rng, accuracy, rows):
    return Score(rng.binomial(rows, accuracy) / rows, rows)


@pytest.mark.parametrize(("accuracy", "rows"), [(0.7, 2000), (0.85, 1000), (0.96, 150)])
def test_a_steady_stream_is_seldom_decayed_however_often_it_is_asked(accuracy, rows, exhaustive):
    rng, runs = np.random.default_rng(0), 200 if exhaustive else 40
    looks = range(50, 3001, 50 if exhaustive else 250)
    alarms = sum(
        is_ever_decayed(rng.random(3000) < accuracy, looks, held_out(rng, accuracy, rows))
        for _ in range(runs)
    )
    assert alarms <= 0.05 * runs


@pytest.mark.parametrize(
    ("accuracy", "before"),
    [pytest.param(0.8, 2000, marks=pytest.mark.exhaustive), (0.9, 0), (0.95, 1000)],
)
def test_a_fall_of_ten_points_is_caught_within_500_outcomes(accuracy, before, exhaustive):
    rng, runs = np.random.default_rng(0), 400 if exhaustive else 60
    chances = np.repeat([accuracy, accuracy - 0.1], [before, 500])
    looks = range(before + 50, before + 501, 50)
    caught = sum(
        is_ever_decayed(rng.random(len(chances)) < chances, looks, held_out(rng, accuracy, 1000))
        for _ in range(runs)
    )
    assert caught >= 0.9 * runs


def stratum(chances, rights, labelled):
    sums = chances.sum(), (chances**2).sum(), chances[labelled].sum()
    return Stratum(len(chances), labelled.sum(), rights[labelled].sum(), *sums)


def test_labels_of_doubtful_rows_speak_for_those_alone():
    rng, covered, errors = np.random.default_rng(0), 0, []
    for _ in range(200):
        chances = np.sort(1 - 0.6 * rng.random(5000) ** 3)
        rights = rng.random(5000) < chances
        picked = stratum(chances[:900], rights[:900], np.ones(900, bool))
        rest = stratum(chances[900:], rights[900:], rng.random(4100) < 0.03)
        low, high = (score := stratified([picked, rest])).interval
        covered += low <= rights.mean() <= high
        errors.append(score.accuracy - rights.mean())
    assert covered >= 186
    assert abs(np.mean(errors)) < 0.005
    assert stratified([picked, stratum(chances[900:], rights[900:], np.zeros(4100, bool))]) is None
    # The same labels, chosen by a rule that the service does not know.
    assert stratified([stratum(chances, rights, np.arange(5000) < 900)]) is None


def test_a_handful_of_labels_gets_no_verdict():
    assert judge(Score(0, 10), Score(0.95, 5000)) == "insufficient_data"
    assert judge(Score(0, 30), Score(0.95, 5000)) == "decayed"


def test_doubt_is_the_distance_from_the_boundary_in_use():
    chances = np.array([[0.5, 0.5], [0.8, 0.2]])
    assert margins(chances, None) == pytest.approx([0, 0.6])
    assert margins(np.array([[0.3, 0.1, 0.6]]), None) == pytest.approx([0.3])
    assert margins(chances, Cutoff(1, 0.2)) == pytest.approx([0.6, 0])


def test_near_copies_of_a_doubtful_row_give_way_to_others():
    rng = np.random.default_rng(0)
    raw = np.vstack([rng.normal(0, 1e-6, (10, 6)), rng.normal(0, 1, (50, 6))])
    chosen = varied(raw, [], 10)
    assert chosen[0] == 0
    assert (chosen < 10).sum() <= 2
    assert chosen.max() < 30
