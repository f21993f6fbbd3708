import numpy as np
import pytest

from separatrix.models.evaluation.diagnostics import check_table
from separatrix.models.features.category import CategoryFeature
from separatrix.models.progress import no_progress
from tests.models.tables import blobs, numbers, trained, warnings_of


def checked(samples):
    return [(notice.code, notice.message) for notice in check_table(samples, 0, no_progress)]


@pytest.mark.parametrize(
    "giveaway",
    [
        lambda y, noise: np.array([5.0, 9.0, 7.0])[y],
        lambda y, noise: 100 * (y + 1) % 300 + noise,
        lambda y, noise: np.where(y == 0, np.nan, 100 * y + noise),
    ],
    ids=["codes", "ranges", "gaps"],
)
def test_a_number_that_gives_the_target_away_is_named(giveaway):
    samples = blobs((60, 60, 60))
    samples.raw[:, 1] = giveaway(samples.y, samples.raw[:, 1])
    ((code, message),) = checked(samples)
    assert code == "possible_leak"
    assert message.startswith("x1 alone predicts 100.0%")


def test_a_leaking_category_is_named_and_still_trained_on():
    samples = blobs((500, 500))
    samples.raw[:, 2] = samples.y
    samples.raw[:5, 2] = 1
    samples.features[2] = CategoryFeature(name="alive", categories=["no", "yes"])
    card = trained(samples, {"softmax": {}}).card
    assert warnings_of(card)["possible_leak"].startswith("alive alone predicts 99.5%")
    assert card.importance[0].feature == "alive"


def test_a_strong_feature_is_no_leak():
    assert checked(blobs((500, 500), distance=4)) == []


def test_a_column_that_only_matches_a_large_majority_is_no_leak():
    samples = blobs((1990, 10), distance=0)
    samples.raw[:, 0] = 1
    assert checked(samples) == []


def test_distinct_categories_are_no_leak_even_in_the_targets_order():
    samples = blobs((300, 300))
    samples.raw[:, 1] = np.arange(600)
    samples.features[1] = CategoryFeature(name="who", categories=list(map(str, range(600))))
    assert checked(samples) == []


def test_small_classes_are_named_and_still_train():
    samples = blobs((40, 5, 4, 1), distance=3)
    artifact = trained(samples, {"softmax": {"C": 1000}})
    message = warnings_of(artifact.card)["small_classes"]
    assert ": c2 (4 rows), c3 (1 row); add rows" in message
    assert "set class_weight=balanced" in message
    assert set(artifact.pipeline.classify(samples.raw)[0]) == {0, 1, 2, 3}


def test_repeats_are_counted_exactly():
    rng = np.random.default_rng(0)
    X, y = rng.integers(-3, 4, size=(50_000, 6)).astype(float), rng.integers(2, size=50_000)
    repeats = len(y) - len(np.unique(np.column_stack((X, y)), axis=0))
    X[X == 3] = np.nan
    X[::2] *= np.where(X[::2] == 0, -1, 1)
    ((code, message),) = checked(numbers(X, y))
    assert code == "repeated_rows"
    assert message.startswith(f"{repeats:,} of the 50,000 rows")


def test_a_few_repeats_are_not_worth_a_warning():
    assert checked(blobs().take(np.arange(103) % 100)) == []


@pytest.mark.parametrize(
    ("class_weight", "remedy"),
    [
        (None, "class_weight=balanced to find a rare class, or set threshold"),
        ("balanced", "check the target"),
    ],
)
def test_a_model_that_learned_nothing_says_so(class_weight, remedy):
    def warnings(distance):
        samples = blobs((150, 50), distance)
        return warnings_of(trained(samples, {"softmax": {"class_weight": class_weight}}).card)

    cause, _, advice = warnings(0)["no_better_than_baseline"].partition("; ")
    assert cause.endswith("always answering c0")
    assert remedy in advice
    assert warnings(2.5) == {}


@pytest.mark.parametrize("degree", [2, 4])
def test_an_even_polynomial_that_cannot_see_a_sign_is_told_of_coef0(degree):
    samples, poly = blobs(distance=4, width=1), {"kernel": "poly", "degree": degree}
    assert "coef0" in warnings_of(trained(samples, {"svm": poly}).card)["no_better_than_baseline"]
    assert trained(samples, {"svm": poly | {"coef0": 1}}).card.metrics.accuracy > 0.9


@pytest.mark.parametrize(
    ("algorithm", "params", "unused"),
    [
        ("softmax", {"learning_rate": 0.1, "batch_size": 8}, ["learning_rate", "batch_size"]),
        ("softmax", {"learning_rate": 0.5, "solver": "gd"}, []),
        ("svm", {"degree": 2, "coef0": 1, "gamma": 1}, ["degree", "coef0"]),
        ("svm", {"kernel": "linear", "gamma": 1}, ["gamma"]),
        ("svm", {"kernel": "poly", "degree": 2, "coef0": 1, "gamma": 1}, []),
    ],
)
def test_a_parameter_with_no_effect_is_named(algorithm, params, unused):
    card = trained(blobs(), {algorithm: params}).card
    assert [w.message.split()[0] for w in card.warnings if w.code == "unused_parameter"] == unused


@pytest.mark.parametrize("algorithm", ["softmax", "svm"])
def test_a_cards_own_params_draw_no_warning(algorithm):
    params = trained(blobs(), {algorithm: {}}).card.params
    assert trained(blobs(), {algorithm: params}).card.warnings == []
