"""`target_accuracy` holds on new rows as often as it states, and wrong labels are found."""

import io

import numpy as np
import pytest

import separatrix
from separatrix import train_model
from separatrix.models.artifact import Artifact, Predictor, read_artifact, write_artifact
from separatrix.models.artifact.threshold import with_threshold
from separatrix.models.evaluation.confidence import LEVEL, Answers, Confidence, cuts_of
from separatrix.models.recipe import CutOptions
from tests.harness import codes
from tests.samples import columns


def answers(scores, right, groups=None):
    return Answers(np.zeros(len(scores), int), (~right).astype(int), scores, scores, groups)


def allowed_misses(runs):
    """As many as a rate of exactly 1 - LEVEL gives in all but one case in fifty."""
    return runs * (1 - LEVEL) + 2.05 * np.sqrt(runs * LEVEL * (1 - LEVEL))


CHANCE_OF_BEING_RIGHT = {
    "calibrated": lambda scores: scores,
    "overconfident": lambda scores: scores**2,
    # Every cut falls just short, so each is one more chance to be fooled.
    "flat": lambda scores: np.full(len(scores), 0.899),
    "wavy": lambda scores: 0.9 + 0.05 * np.sin(40 * scores),
}


@pytest.mark.parametrize("rows", [150, 3000])
@pytest.mark.parametrize("shape", CHANCE_OF_BEING_RIGHT)
def test_the_cut_allows_for_the_number_of_rows_and_of_cuts(shape, rows, exhaustive):
    rng, chance, runs = (
        np.random.default_rng(0),
        CHANCE_OF_BEING_RIGHT[shape],
        2000 if exhaustive else 100,
    )
    population, misses, coverages = rng.beta(5, 1, 50_000), 0, []
    truth = chance(population)
    for _ in range(runs):
        scores = rng.choice(population, rows)
        found = Confidence.of(answers(scores, rng.random(rows) < chance(scores)), 0.9)
        coverages.append(found.coverage)
        misses += found.threshold is not None and truth[population >= found.threshold].mean() < 0.9
    assert misses <= allowed_misses(runs)
    if (shape, rows) == ("calibrated", 3000):  # The best possible cut answers 71%.
        assert np.mean(coverages) > 0.6


def test_rows_of_one_group_count_as_fewer(exhaustive):
    rng, groups, runs = (
        np.random.default_rng(0),
        np.arange(100).repeat(20),
        400 if exhaustive else 40,
    )
    fooled = np.zeros(2)
    for _ in range(runs):
        scores, right = rng.random(100)[groups], (rng.random(100) < 0.89)[groups]
        found = [Confidence.of(answers(scores, right, each), 0.9) for each in (groups, None)]
        fooled += [each.threshold is not None for each in found]
    assert fooled[0] <= allowed_misses(runs) < fooled[1]


def test_a_cut_never_parts_rows_of_one_probability():
    cuts = cuts_of(answers(np.repeat([1, 0.6], 100), np.arange(200) < 150))
    assert [(c.threshold, c.coverage, c.accuracy) for c in cuts] == [(1, 0.5, 1), (0.6, 1, 0.75)]


def blobs(seed, rows, classes, distance=2.2):
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=rows)
    return (distance * np.eye(classes)[y] + rng.normal(size=(rows, classes))).round(4), y


def fitted(x, y, **options):
    table = columns(**{f"x{i}": column for i, column in enumerate(x.T)}, y=y)
    return train_model(table, **{"target": "y", "algorithm": "softmax"} | options)


@pytest.mark.parametrize(
    ("classes", "options"),
    [(2, {}), (2, {"min_recall": 0.95}), (5, {}), (3, {"algorithm": "svm"})],
    ids=["two", "with a threshold", "five", "svm"],
)
def test_a_trained_model_keeps_its_promise_on_new_rows(classes, options, exhaustive):
    runs, (x, y) = 60 if exhaustive else 2, blobs(10**6, 20_000, classes)
    accuracies, coverages = [], []
    for seed in range(runs):
        model = fitted(
            *blobs(seed, 600, classes), target_accuracy=0.95 if classes == 2 else 0.9, **options
        )
        prediction = model.predict(x)
        sure = np.array(prediction.confident)
        coverages.append(sure.mean())
        if sure.any():
            accuracies.append((prediction.indices == y)[sure].mean() - model.card.confidence.target)
    assert np.count_nonzero(np.array(accuracies) < 0) <= allowed_misses(runs)
    assert 0.4 < np.mean(coverages) < 1


def test_what_cannot_be_promised_is_said_with_what_can():
    x, y = blobs(0, 200, 3)
    model = fitted(x, y, target_accuracy=0.999)
    found = model.card.confidence
    assert (found.threshold, found.coverage, found.accuracy) == (None, 0, None)
    assert not any(model.predict(x).confident)
    (warning,) = (each for each in model.card.warnings if each.code == "accuracy_not_reached")
    assert f"set target_accuracy={found.attainable:g}" in warning.message

    write_artifact(Artifact(model.card, model.pipeline, model.evidence), file := io.BytesIO())
    opened, recipe = Predictor(read_artifact(file)), model.origin.recipe
    card = with_threshold(opened, CutOptions(target_accuracy=found.attainable), recipe).card
    assert card.confidence == fitted(x, y, target_accuracy=found.attainable).card.confidence
    assert card.confidence.coverage > 0
    assert "accuracy_not_reached" not in codes(card.model_dump())
    higher = CutOptions(target_accuracy=found.attainable + 0.0002)
    assert with_threshold(opened, higher, recipe).card.confidence.threshold is None


def test_another_threshold_chooses_the_cut_again():
    x, y = blobs(0, 600, 2, distance=1.5)
    model = fitted(x, y, target_accuracy=0.7)
    moved = with_threshold(model, CutOptions(threshold=0.02), model.origin.recipe).card.confidence
    assert moved == fitted(x, y, target_accuracy=0.7, threshold=0.02).card.confidence
    assert moved.coverage < model.card.confidence.coverage == 1


def test_a_target_has_every_row_of_a_long_table_held_out(monkeypatch):
    monkeypatch.setattr("separatrix.models.splits.HOLDOUT_FROM_ROWS", 100)
    assert fitted(*blobs(0, 200, 3), target_accuracy=0.8).card.metrics.rows == 200


@pytest.mark.parametrize("classes", [2, 4])
def test_planted_labels_are_the_first_suspects_of_a_saved_model(classes, tmp_path):
    x, y = blobs(0, 300, classes, distance=5)
    planted = np.arange(5, 300, 30)
    given = y.copy()
    given[planted] = (y[planted] + 1) % classes
    fitted(x, given).save(tmp_path / "model.zip")
    model = separatrix.load(tmp_path / "model.zip")
    found = {each.row - 1: (each.label, each.suggested) for each in model.suspects(10)}
    assert found == {row: (given[row], y[row]) for row in planted}
    assert [each.label for each in model.held_out()] == given.tolist()
    with pytest.raises(separatrix.InvalidInputError, match="no target_accuracy"):
        model.confident(x)
    (top,) = model.score(x[:1], top_k=9).top
    assert [each["probability"] for each in top] == sorted(model.predict_proba(x[:1])[0])[::-1]
