"""Splits by group and time, intervals, comparisons, and thresholds for a purpose."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score, recall_score, roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from separatrix import train_model
from separatrix.models.artifact import Predictor
from separatrix.models.artifact.legacy import outcome_from_curve
from separatrix.models.artifact.threshold import with_threshold
from separatrix.models.columns.roles import assign_roles
from separatrix.models.columns.survey import survey
from separatrix.models.errors import InvalidInputError, ModelError
from separatrix.models.evaluation.comparison import compare_outcomes
from separatrix.models.evaluation.intervals import score_interval
from separatrix.models.evaluation.outcome import Outcome
from separatrix.models.evaluation.thresholds import Thresholded
from separatrix.models.features.samples import fingerprints
from separatrix.models.recipe import CutOptions, Recipe, ThresholdOptions
from separatrix.models.splits import Splitter, choose_validation
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.read import read_table
from separatrix.models.training.data import prepare
from separatrix.models.tuning.inner_splits import inner_splits
from tests.models.tables import warnings_of
from tests.samples import columns
from tests.sweeps import sampled

SOFTMAX = {"algorithm": "softmax"}


def assert_apart(splitter, train, test):
    assert not {*train} & {*test}
    if splitter.groups is not None:
        assert not {*splitter.groups[train]} & {*splitter.groups[test]}
    if splitter.times is not None:
        assert splitter.times[train].max() < splitter.times[test].min()


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10**6), st.sampled_from(["g", "t", "gt"]), st.sampled_from([None, 0.3]))
def test_no_split_shares_a_group_or_looks_ahead(seed, kind, test_size):
    rng = np.random.default_rng(seed)
    n = rng.integers(4, 200)
    y, times = (
        rng.integers(rng.integers(2, 5), size=n),
        1.0 * rng.integers(rng.integers(1, 50), size=n),
    )
    times[1:][rng.random(n - 1) < 0.05] = np.nan
    groups = np.unique_inverse(rng.integers(rng.integers(1, 40), size=n))[1]
    splitter = Splitter(groups if "g" in kind else None, times if "t" in kind else None)
    try:
        validation = choose_validation(y, seed, test_size, splitter)
    except ModelError:
        assert n < 100 or groups.max() < 5 or np.nanmax(times) < 5
        return
    scored = np.concatenate([split.test for split in validation.splits])
    assert len(scored) == len({*scored})
    for split in [*validation.splits, *inner_splits(y, validation, seed, splitter).splits]:
        assert_apart(splitter, split.train, split.test)
        for inner in splitter(split.train, y[split.train], seed):
            assert_apart(splitter, split.train[inner.train], split.train[inner.test])


@pytest.fixture(scope="module")
def visits():
    """Each customer has a label and a typical size of their own, which says nothing of others."""
    rng = np.random.default_rng(0)
    who = rng.integers(60, size=600)
    size, y = rng.normal(size=60)[who] + 0.01 * rng.normal(size=600), rng.integers(2, size=60)[who]
    return columns(customer_id=[f"C{n}" for n in who], size=size.round(4), y=y)


def test_with_a_group_no_entity_is_a_feature_or_on_both_sides(visits):
    model = train_model(visits, group="customer_id", tune_seconds=600)
    metrics = model.card.metrics
    assert metrics.method == "nested 5-fold cross-validation by group"
    low, high = metrics.intervals["accuracy"]
    assert (low < 0.55, high - low > 0.18) == (True, True)
    assert [feature.name for feature in model.card.features] == ["size"]
    assert list(model.predict(visits).ids[0]) == ["customer_id"]
    kept = train_model(visits, group="customer_id", keep="customer_id", **SOFTMAX).card
    assert (len(kept.features), kept.metrics.roc_auc < 0.7) == (2, True)


@pytest.mark.parametrize("fades", [True, False])
def test_a_signal_that_fades_is_scored_on_the_latest_fifth(fades):
    rng, days = np.random.default_rng(0), np.random.default_rng(1).permutation(1000)
    x = rng.normal(size=1000)
    y = np.where(fades & (days >= 800), 0, 3 * x) + rng.logistic(size=1000) > 0
    table = columns(issued=np.datetime64("2020-01-01") + days, x=x.round(3), y=y)
    plain = train_model(table, **SOFTMAX).card
    assert ("needs_time" in warnings_of(plain), plain.metrics.roc_auc < 0.65) == (fades, fades)
    assert plain.held_out_by == ({"time": "issued"} if fades else {})
    metrics = train_model(table, time="issued", **SOFTMAX).card.metrics
    assert (metrics.method, metrics.rows, metrics.roc_auc < 0.65) == ("the latest 20%", 200, fades)


@pytest.mark.parametrize(
    "options", [{"algorithm": "svm"}, {"tune_seconds": 600}, {"group": "shop"}]
)
def test_a_class_that_only_the_latest_rows_have_does_not_stop_training(options):
    y = np.append(np.arange(170) % 2, np.arange(30) % 3)
    x = (3 * y + np.random.default_rng(0).normal(size=200) / 3).round(3)
    table = columns(week=np.arange(200) // 4, shop=np.arange(200) % 11, x=x, y=(y + 2) % 3)
    model = train_model(table, time="week", ignore="week", **options)
    recalls = [each.recall for each in model.card.metrics.per_class.values()]
    assert recalls == [1, 0, 1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"group": "one"}, "no split by group"),
        ({"time": "word"}, "time: 'word' has no dates or numbers"),
        ({"group": "y"}, "not the target"),
        ({"min_recall": 0.5, "threshold": 0.5}, "give one of them"),
        ({"costs": {"false_negatives": 2}}, "false_negatives"),
    ],
)
def test_what_cannot_work_is_refused(options, cause):
    table = columns(one=["a"] * 20, word=["p", "q"] * 10, x=np.arange(20) / 7, y=[0, 0, 1, 1] * 5)
    with pytest.raises(InvalidInputError, match=cause):
        train_model(table, **SOFTMAX, **options)


def drawn(rng, rows):
    p = 1 / (1 + np.exp(1 - 2 * rng.normal(size=rows)))
    y = (rng.random(rows) < p).astype(np.intp)
    return Outcome(y, (p > 0.5).astype(np.intp), np.column_stack((1 - p, p)), 2, 1)


@pytest.mark.parametrize(
    "metric", sampled("accuracy", "f1", "balanced_accuracy", "roc_auc", "log_loss", always=2)
)
def test_an_interval_holds_the_true_score_about_95_times_in_100(metric):
    rng = np.random.default_rng(0)
    truth = drawn(rng, 400_000).score(metric)
    intervals = [score_interval(drawn(rng, 300), metric) for _ in range(150)]
    assert 0.9 <= np.mean([low <= truth <= high for low, high in intervals]) < 0.995


@pytest.mark.parametrize(("worse_by", "share_stopped"), [(0, (0, 0.1)), (0.05, (0.95, 1))])
def test_a_comparison_passes_an_equal_and_stops_one_five_points_worse(worse_by, share_stopped):
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(200):
        y, draw = rng.integers(2, size=1000), rng.random(1000)
        # They disagree on 15% of the rows, and are both wrong on another 10%.
        cut = (0.15 - worse_by) / 2
        wrong = {
            "1": (draw < cut) | (draw > 0.9),
            "2": ((draw >= cut) & (draw < 0.15)) | (draw > 0.9),
        }
        outcomes = {name: Outcome(y, y ^ flips, None, 2, 1) for name, flips in wrong.items()}
        verdicts.append(compare_outcomes(outcomes, "accuracy", "rows").verdict)
    assert share_stopped[0] <= verdicts.count("worse") / 200 <= share_stopped[1]


def test_each_rule_chooses_a_threshold_that_holds_on_new_rows():
    rng = np.random.default_rng(0)
    held_out, new = drawn(rng, 20_000), drawn(rng, 100_000)

    def chosen(**rule):
        return Thresholded.of(held_out, ThresholdOptions(**rule)).threshold

    scores = new.probabilities[:, 1]
    assert recall_score(new.y, scores >= chosen(min_recall=0.9)) == pytest.approx(0.9, abs=0.01)
    precision = precision_score(new.y, scores >= chosen(min_precision=0.9))
    assert precision == pytest.approx(0.9, abs=0.015)
    assert chosen(costs={"false_negative": 5}) == pytest.approx(1 / 6, abs=0.04)


def test_the_metrics_at_a_threshold_are_not_those_of_the_rows_that_chose_it():
    rng, own, reported = np.random.default_rng(0), [], []
    for _ in range(60):
        p, y = rng.random(60), np.arange(60) % 2
        outcome = Outcome(y, y, np.column_stack((1 - p, p)), 2, 1)
        chosen = Thresholded.of(outcome, ThresholdOptions(costs={}))
        own.append(np.mean((p >= chosen.threshold) == y))
        reported.append(chosen.outcome.score("accuracy"))
    assert (np.mean(own) > 0.56, np.mean(reported)) == (True, pytest.approx(0.5, abs=0.03))


def test_a_saved_model_takes_another_threshold_as_training_would_have_chosen_it(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    table = columns(x=x.round(3), y=2 * x - 1 + rng.logistic(size=600) > 0)
    train_model(table, **SOFTMAX).save(tmp_path / "model.zip")
    model, expected = (
        Predictor.load(tmp_path / "model.zip"),
        train_model(table, min_recall=0.9, **SOFTMAX).card,
    )
    card = with_threshold(model, rule := CutOptions(min_recall=0.9), {}).card
    assert (card.threshold, card.metrics.confusion_matrix) == (
        expected.threshold,
        expected.metrics.confusion_matrix,
    )
    from_curve = Thresholded.of(outcome_from_curve(model.card.metrics, 1), rule)
    assert from_curve.threshold == pytest.approx(expected.threshold, abs=0.011)
    unreachable = train_model(
        columns(x=[0, 1] * 50, y=[0, 1, 0, 0] * 25), min_precision=0.9, **SOFTMAX
    )
    assert "threshold_not_reached" in warnings_of(unreachable.card)


def test_the_fingerprint_that_saved_models_hold_never_changes():
    rows = np.array([[1.5, np.nan], [0.0, 2], [-0.0, 2], [2, 0.0]])
    first, second, third, fourth = fingerprints(rows, {}).tolist()
    assert (first, second == third != fourth) == (11452102269628875247, True)


def test_the_invoices_score_by_customer_as_in_scikit_learn(shared_data):
    file = shared_data / "business/invoices.csv"
    frame = pd.read_csv(file)
    for name in ("PaperlessDate", "DueDate"):
        frame[name] = (pd.to_datetime(frame[name]) - pd.to_datetime(frame.InvoiceDate)).dt.days
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["countryCode", "Disputed", "PaperlessBill"]),
        (StandardScaler(), ["InvoiceAmount", "PaperlessDate", "DueDate"]),
    )
    peer, y = make_pipeline(encoder, LogisticRegression()), frame.Late == "late"
    scores = cross_val_predict(
        peer, frame, y, groups=frame.customerID, cv=GroupKFold(5), method="decision_function"
    )
    card = train_model(file, target="Late", group="customerID", tune_seconds=600).card
    assert card.metrics.roc_auc == pytest.approx(roc_auc_score(y, scores), abs=0.05)
    assert (
        "group=customerID"
        in warnings_of(train_model(file, target="Late", **SOFTMAX).card)["needs_group"]
    )


def test_no_quality_table_is_suspected_of_needing_a_group_or_a_time(shared_data):
    files = sorted(shared_data.glob("quality/*.train.*"))
    assert len(files) == 12
    for table in map(read_table, files):
        summaries = survey(table)
        roles = assign_roles(table, summaries, Recipe(target="last"), None)
        assert prepare(table, summaries, roles, Limits()).suspects == {}


def test_min_recall_holds_on_telcos_test_file(shared_data):
    train, test = (shared_data / f"quality/telco.{part}.csv.gz" for part in ("train", "test"))
    model = train_model(train, target="Churn", min_recall=0.75, tune_seconds=600)
    assert (
        0.7
        <= recall_score(pd.read_csv(test).Churn, model.predict(test).labels, pos_label="Yes")
        <= 0.8
    )


@pytest.mark.parametrize(("rows", "share"), [(150, 0.2), (333, 0.34), (40, 0.7)])
def test_a_holdout_is_the_one_that_scikit_learn_gives(rows, share):
    (split,) = choose_validation(np.arange(rows) % 2, seed=3, test_size=share).splits
    train, test = train_test_split(np.arange(rows), test_size=share, random_state=3)
    assert (split.train.tolist(), split.test.tolist()) == (train.tolist(), test.tolist())
