import numpy as np
import pytest
from sklearn import metrics as reference

from separatrix.models.evaluation.metrics import measure
from separatrix.models.evaluation.outcome import Outcome
from separatrix.models.splits import choose_validation


@pytest.mark.parametrize("n_classes", [2, 4])
def test_metrics_equal_scikit_learns(n_classes):
    rng = np.random.default_rng(n_classes)
    y = rng.integers(n_classes, size=400)
    # Whole numbers, so that probabilities tie.
    scores = rng.integers(1, 5, size=(400, n_classes)) + 2 * np.eye(n_classes)[y]
    chances = scores / scores.sum(axis=1, keepdims=True)
    predicted, binary = chances.argmax(axis=1), n_classes == 2
    outcome = Outcome(y, predicted, chances, n_classes, positive=0 if binary else None)

    ours = measure(outcome, range(n_classes), "test")

    averaging = {"pos_label": 0} if binary else {"average": "macro"}
    auc = reference.roc_auc_score(y, chances[:, 1] if binary else chances, multi_class="ovr")
    assert ours.accuracy == pytest.approx(reference.accuracy_score(y, predicted))
    assert ours.balanced_accuracy == pytest.approx(reference.balanced_accuracy_score(y, predicted))
    assert ours.f1 == pytest.approx(reference.f1_score(y, predicted, **averaging))
    assert ours.log_loss == pytest.approx(reference.log_loss(y, chances))
    assert ours.roc_auc == pytest.approx(auc)
    assert ours.confusion_matrix == reference.confusion_matrix(y, predicted).tolist()
    np.testing.assert_allclose(
        [[c.precision, c.recall, c.f1, c.support] for c in ours.per_class.values()],
        np.transpose(reference.precision_recall_fscore_support(y, predicted, average=None)),
    )
    assert ours.per_class["1"].accuracy == pytest.approx(np.mean((y == 1) == (predicted == 1)))
    assert sum(part.rows for part in ours.calibration) == 400
    assert bool(ours.thresholds) == binary
    for point in ours.thresholds[20:80:10]:
        flagged = chances[:, 0] >= point.threshold
        assert point.precision == pytest.approx(reference.precision_score(y == 0, flagged))
        assert point.recall == pytest.approx(reference.recall_score(y == 0, flagged))


def test_folds_are_stratified_and_never_hold_out_a_classs_only_row():
    y = np.repeat([0, 1, 2, 3], [50, 10, 2, 1])
    splits = choose_validation(y, seed=0).splits
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(62))
    for split in splits:
        assert not set(split.train) & set(split.test)
        assert set(y[split.train]) == {0, 1, 2, 3}
        assert np.bincount(y[split.test])[:2].tolist() == [10, 2]


def test_a_large_table_gets_one_holdout():
    (split,) = choose_validation(np.arange(20_000) % 2, seed=0).splits
    assert len(split.test) == 4_000
