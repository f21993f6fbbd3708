from dataclasses import replace

import numpy as np
import pytest
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from separatrix.models.evaluation.importance import MAX_FEATURES
from separatrix.models.features.category import CategoryFeature
from separatrix.models.pipeline import Cutoff
from separatrix.models.progress import Progress
from separatrix.models.splits import choose_validation, stratified_sample
from separatrix.models.training.fit import train
from tests.models.reference import LogisticRegression
from tests.models.tables import blobs, goal_for, rings, trained, warnings_of

SOFTMAX = {"softmax": {}}


def test_an_untuned_score_is_scikit_learns_with_scaling_inside_the_folds():
    samples = blobs((30, 30, 30))
    folds = [(split.train, split.test) for split in choose_validation(samples.y, 0).splits]
    peer = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10))
    expected = cross_val_predict(peer, samples.raw, samples.y, cv=folds, method="predict_proba")
    card = trained(samples, SOFTMAX).card
    log_loss = -np.log(expected[np.arange(90), samples.y]).mean()
    assert card.metrics.log_loss == pytest.approx(log_loss, rel=1e-5)
    assert card.leaderboard == []


def test_progress_covers_the_whole_training_and_never_goes_back():
    heard = []
    train(rings(), goal_for(rings()), Progress(lambda *note: heard.append(note)))
    phases, fractions = zip(*heard, strict=True)
    assert list(dict.fromkeys(phases)) == [
        "checking",
        "tuning",
        "validating",
        "fitting",
        "explaining",
    ]
    assert list(fractions) == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)


def test_the_report_can_abandon_the_search():
    def cancel(phase, fraction):
        if phase == "tuning":
            raise InterruptedError

    with pytest.raises(InterruptedError):
        train(rings(), goal_for(rings(), tune=True), Progress(cancel))


def test_a_holdout_also_gives_training_accuracy():
    metrics = trained(rings(), test_size=0.3).card.metrics
    assert (metrics.method, metrics.rows) == ("holdout of 30%", 45)
    assert metrics.train_accuracy > 0.9


@pytest.mark.parametrize("algorithm", ["softmax", "svm"])
def test_balanced_weights_or_a_low_threshold_find_the_rare_class(algorithm):
    samples = blobs((450, 50), distance=1.7)

    def recall(fixed, **options):
        card = trained(samples, {algorithm: fixed}, **options).card
        return card.metrics.per_class["c1"].recall, warnings_of(card)

    assert recall({})[0] < 0.5
    for found, warnings in recall({"class_weight": "balanced"}), recall({}, cutoff=Cutoff(1, 0.08)):
        assert found > 0.6
        assert not warnings


@pytest.mark.parametrize("metric", ["accuracy", "log_loss"])
def test_importance_finds_the_features_that_matter(metric):
    *first, last = trained(rings(), {"svm": {}}, metric=metric).card.importance
    assert last.feature == "x2"
    assert abs(last.importance) < 0.1 < min(entry.importance for entry in first)


def test_a_category_has_one_importance():
    samples = blobs(distance=0)
    samples.raw[:, 1] = 2 * samples.y + np.arange(100) % 2
    samples.features[1] = CategoryFeature(name="region", categories=list("abcd"))
    importance = trained(samples, SOFTMAX).card.importance
    assert len(importance) == 3
    assert importance[0].feature == "region"
    assert importance[0].importance == pytest.approx(0.5, abs=0.1)


def test_a_wide_table_has_its_most_promising_features_measured():
    samples = blobs(distance=6, width=MAX_FEATURES + 50)
    samples = replace(samples, raw=samples.raw[:, ::-1])
    importance = trained(samples, SOFTMAX).card.importance
    assert len(importance) == MAX_FEATURES
    assert importance[0].feature == samples.features[-1].name


def test_a_subsample_keeps_the_proportions_and_every_class():
    y = np.repeat([0, 1, 2], [900, 99, 1])
    small, large = (stratified_sample(y, np.arange(1000), size, 0) for size in (101, 500))
    assert np.bincount(y[small]).tolist() == [90, 10, 1]
    assert np.isin(small, large).all()
