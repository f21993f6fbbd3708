"""`weight` reaches every step of a training, and every score."""

import io
import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

from separatrix import InvalidInputError, train_model
from separatrix.models.artifact import Artifact, Predictor, read_artifact, write_artifact
from separatrix.models.artifact.threshold import with_threshold
from separatrix.models.evaluation.confidence import LEVEL, Answers, Confidence
from separatrix.models.evaluation.intervals import score_interval
from separatrix.models.evaluation.metrics import measure
from separatrix.models.evaluation.outcome import Outcome
from separatrix.models.recipe import CutOptions

# Calibration holds rows out, and the copies of a row would fall on both sides of its folds.
UNCALIBRATED = {"tol": 1e-8, "probability": False}
METHODS = ["softmax", pytest.param("svm", marks=pytest.mark.exhaustive)]


def csv(frame):
    return frame.to_csv(index=False).encode()


def trained(frame, **options):
    return train_model(csv(frame), **{"target": "y", "algorithm": "softmax"} | options)


def chances(model, frame):
    return model.predict(csv(frame)).probabilities


def codes(model):
    return [warning.code for warning in model.card.warnings]


def loans(rows=150, seed=0, n_classes=2):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "debt": rng.normal(size=rows).round(3),
            "income": rng.lognormal(size=rows).round(3),
            "region": rng.choice(["north", "south", "east"], rows),
            "day": np.datetime64("2030-01-01") + rng.integers(700, size=rows),
        }
    )
    risk = frame.debt - np.log(frame.income) + (frame.region == "east") + rng.normal(size=rows)
    frame["y"] = pd.qcut(risk, n_classes, labels=list("abc")[:n_classes]).astype(str)
    frame["w"] = 1 + (frame.debt > 0) * rng.integers(4, size=rows)
    frame.loc[::7, "income"] = np.nan
    frame.loc[::11, "region"] = None
    return frame


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "softmax", "params": {"tol": 1e-10}},
        {"algorithm": "softmax", "params": {"tol": 1e-10}, "class_weight": "balanced"},
        {"algorithm": "svm", "params": UNCALIBRATED},
        {"algorithm": "svm", "params": UNCALIBRATED, "class_weight": {"a": 3}},
        {"algorithm": "svm", "params": UNCALIBRATED | {"tol": 1e-6, "loss": "squared"}},
    ],
    ids=["softmax", "balanced", "smo", "smo by class", "least squares"],
)
@pytest.mark.parametrize("n_classes", [2, pytest.param(3, marks=pytest.mark.exhaustive)])
def test_a_row_of_weight_2_fits_as_two_rows_do(options, n_classes):
    frame, new = loans(n_classes=n_classes), loans(seed=1).drop(columns="w")
    options = options | {"dates": "day", "keep": "day"}
    weighted = trained(frame, weight="w", **options)
    repeated = trained(frame.loc[frame.index.repeat(frame.w)], ignore="w", **options)
    plain = trained(frame, ignore="w", **options)
    ours, theirs, other = (
        model.predict(csv(new), decision=True).decision for model in (weighted, repeated, plain)
    )
    assert ours == pytest.approx(theirs, abs=1e-4)
    assert np.abs(ours - other).max() > 0.1


def test_one_odd_weight_changes_little_whatever_the_size_of_the_others():
    frame = loans(60)
    for weights in frame.w * 0 + 1, frame.w, frame.w * 0 + 10, frame.w * 0 + 100:
        nudged = weights + 0.01 * (frame.index == 0)
        before, after = (trained(frame.assign(w=w), weight="w") for w in (weights, nudged))
        assert chances(after, frame) == pytest.approx(chances(before, frame), abs=0.01)


def passengers():
    """A frequency table of 32 rows, with counts in the hundreds."""
    rng, rows = np.random.default_rng(0), []
    for deck, is_woman, is_child in itertools.product(range(4), [False, True], [False, True]):
        aboard = rng.integers(200, 700)
        saved = rng.binomial(aboard, 1 / (1 + np.exp(0.5 + deck / 2 - 2.4 * is_woman - is_child)))
        cell = "ABCD"[deck], is_woman, is_child
        rows += [(*cell, "saved", saved), (*cell, "lost", aboard - saved)]
    return pd.DataFrame(rows, columns=["deck", "woman", "child", "y", "w"])


def test_a_frequency_table_is_fitted_and_scored_as_its_cases_are():
    table = passengers()
    cases = trained(table.loc[table.index.repeat(table.w)], ignore="w", params={"tol": 1e-10})
    halves = pd.concat([table.assign(w=table.w // 2), table.assign(w=table.w - table.w // 2)])
    for frame in table, halves:
        model = trained(frame, weight="w", params={"tol": 1e-10})
        assert chances(model, table) == pytest.approx(chances(cases, table), abs=1e-6)
        assert model.card.metrics.log_loss == pytest.approx(cases.card.metrics.log_loss, abs=0.01)
    searched = trained(table, weight="w", algorithm="auto")
    assert chances(searched, table) == pytest.approx(chances(cases, table), abs=0.03)


def test_another_periods_counts_are_not_taken_for_copies():
    table = passengers()
    both = pd.concat([table, table.assign(w=table.w + 7)])
    assert "repeated_rows" not in {each.code for each in trained(both, weight="w").card.warnings}


def test_a_survey_with_few_features_is_not_taken_for_a_frequency_table():
    table = passengers()
    people = table.sample(400, replace=True, weights="w", random_state=0)
    model = trained(people.assign(w=np.arange(2000, 2400)), weight="w")
    assert model.card.metrics.method == "stratified 5-fold cross-validation"
    assert model.evidence.held_out.weights.mean() == pytest.approx(1)


def test_a_weight_of_2_counts_twice_in_a_sparse_table_too():
    rng = np.random.default_rng(0)
    X = rng.random((200, 1500)) * (rng.random((200, 1500)) < 0.01)
    y, weights = X[:, :700].sum(axis=1) > X[:, 700:].sum(axis=1), rng.integers(4, size=200)
    X[0], weights[0] = 1, 1
    lines = [
        " ".join([str(int(label)), f"1:{w}", *(f"{i + 2}:{row[i]:.3f}" for i in row.nonzero()[0])])
        for label, w, row in zip(y, weights, X, strict=True)
    ]
    whole, repeated = ("\n".join(each).encode() for each in (lines, np.repeat(lines, weights)))
    options = {"format": "libsvm", "algorithm": "svm", "params": UNCALIBRATED}
    models = (
        train_model(whole, weight="x1", **options),
        train_model(repeated, ignore="x1", **options),
    )
    assert [feature.kind for feature in models[0].card.features] == ["sparse"]
    ours, theirs = (each.predict(whole, format="libsvm", decision=True).decision for each in models)
    assert ours == pytest.approx(theirs, abs=1e-4)


@pytest.mark.parametrize("algorithm", METHODS)
def test_the_unit_of_the_weights_does_not_matter(algorithm):
    frame = loans().assign(w=np.random.default_rng(0).integers(200, 9000, size=150))
    usual, *others = (
        trained(frame.assign(w=frame.w * unit), weight="w", algorithm=algorithm)
        for unit in (1, 1e-200, 1e304)
    )
    for other in others:
        assert chances(other, frame) == pytest.approx(chances(usual, frame), abs=2e-3)
        assert other.card.metrics.effective_rows == pytest.approx(usual.card.metrics.effective_rows)


def test_the_least_squares_svm_converges_on_weights_of_many_sizes():
    frame = loans(400).assign(w=np.random.default_rng(0).lognormal(sigma=4, size=400))
    model = trained(frame, weight="w", algorithm="svm", params={"loss": "squared"})
    assert "not_converged" not in codes(model)
    assert model.pipeline.classifier.n_iter < 200


def test_a_weight_that_outweighs_the_table_is_pointed_out():
    frame = loans()
    assert "uneven_weights" not in codes(trained(frame, weight="w"))
    frame.loc[10, "w"] = 99_999
    model = trained(frame, weight="w")
    warning = model.card.warnings[codes(model).index("uneven_weights")]
    assert "line 12 alone bears 100%" in warning.message


def two_populations(rows, seed):
    """Few rows bear nearly all the weight, and their label follows another rule."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)).round(3), columns=["a", "b", "c"])
    frame["shop"] = [f"shop {n}" for n in rng.integers(120, size=rows)]
    is_heavy, is_odd = rng.random(rows) < 0.35, frame.shop.str[-1].astype(int) % 2 == 1
    heavy = (np.abs(frame.a) > 0.7) ^ (rng.random(rows) < 0.03)
    frame["y"], frame["w"] = np.where(is_heavy, heavy, frame.b > 0), np.where(is_heavy, 900, 9.5)
    return frame, frame.assign(y=np.where(is_heavy, is_odd, ~is_odd)), is_heavy


@pytest.mark.parametrize(
    "options",
    [
        {"basis": "rules"},
        {"algorithm": "svm", "basis": "ramps"},
        pytest.param({"algorithm": "auto"}, marks=pytest.mark.exhaustive),
    ],
)
def test_a_basis_and_the_search_learn_what_the_heavy_rows_show(options):
    frame = two_populations(500, 0)[0].drop(columns="shop")
    new, _, is_heavy = two_populations(2000, 1)
    model = trained(frame, weight="w", **options)
    right = np.array(model.predict(csv(new)).labels).astype(str) == new.y.astype(str)
    assert right[is_heavy].mean() > 0.9
    assert model.card.metrics.accuracy == pytest.approx(np.average(right, weights=new.w), abs=0.05)
    first, second, _ = model.card.importance
    assert first.feature == "a"
    assert first.importance > 5 * second.importance


@pytest.mark.exhaustive
def test_target_encoding_follows_the_heavy_rows():
    frame, (_, new, is_heavy) = two_populations(2000, 0)[1], two_populations(1000, 1)
    model = trained(frame, weight="w", basis="rules", ignore="b,c")
    assert model.pipeline.basis.inputs.encodings
    (table,) = model.pipeline.basis.inputs.encodings.values()
    is_odd = [int(name[-1]) % 2 == 1 for name in model.card.features[1].categories]
    assert np.mean((table[:-2, 0] > 0) == is_odd) > 0.95
    right = np.array(model.predict(csv(new)).labels).astype(str) == new.y.astype(str)
    assert right[is_heavy].mean() > 0.9


@pytest.mark.exhaustive
def test_a_pair_of_columns_is_chosen_only_if_the_heavy_rows_need_it():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.lognormal(size=(3000, 4)).round(3), columns=list("abcd"))
    is_first = rng.random(3000) < 0.5
    frame["y"] = np.where(is_first, frame.a > frame.b, frame.c > frame.d)
    for is_heavy, pair in (is_first, (0, 1)), (~is_first, (2, 3)):
        model = trained(frame.assign(w=np.where(is_heavy, 500, 1)), weight="w", basis="rules")
        assert set(model.pipeline.basis.inputs.pairs.sources) == {pair}
    noise = frame.assign(y=rng.random(3000) < 0.05, w=lambda f: 1 + 19 * f.y)
    assert not trained(noise, weight="w", basis="rules").pipeline.basis.inputs.pairs.sources


def population(rows, rng):
    x = rng.normal(size=rows)
    return pd.DataFrame({"x": x.round(3), "y": 1 * (rng.logistic(size=rows) < 2 * x - 3)})


@pytest.mark.parametrize("algorithm", METHODS)
def test_weights_undo_a_sample_that_kept_few_of_the_common_class(algorithm):
    rng = np.random.default_rng(0)
    frame, new = population(6000, rng), population(20_000, rng)
    frame = frame[(frame.y == 1) | (rng.random(6000) < 0.1)].assign(w=lambda f: 10 - 9 * f.y)
    model = trained(frame, weight="w", algorithm=algorithm, min_precision=0.5, target_accuracy=0.9)
    card, prediction = model.card, model.predict(csv(new))
    assert card.positive == 1
    assert card.metrics.per_class["1"].share == pytest.approx(new.y.mean(), abs=0.02)
    assert prediction.probabilities[:, 1].mean() == pytest.approx(new.y.mean(), abs=0.02)
    assert new.y[prediction.indices == 1].mean() == pytest.approx(0.5, abs=0.07)
    assert (prediction.indices == new.y)[prediction.confident].mean() >= 0.9
    assert card.confidence.coverage == pytest.approx(np.mean(prediction.confident), abs=0.05)

    file = io.BytesIO()
    write_artifact(Artifact(card, model.pipeline, model.evidence), file)
    again = with_threshold(Predictor(read_artifact(file)), CutOptions(min_precision=0.5), {}).card
    assert (again.threshold, again.metrics) == (card.threshold, card.metrics)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_weighted_scores_are_those_of_scikit_learn(n_classes):
    rng = np.random.default_rng(0)
    y, weights = rng.integers(n_classes, size=400), rng.lognormal(size=400) / 1000
    p = rng.integers(1, 6, (400, n_classes)) + 2.0 * np.eye(n_classes)[y]
    p /= p.sum(axis=1, keepdims=True)
    predicted, binary, weighted = p.argmax(axis=1), n_classes == 2, {"sample_weight": weights}
    outcome = Outcome(y, predicted, p, n_classes, 1 if binary else None, weights=weights)
    ours = measure(outcome, range(n_classes), "")
    assert [ours.accuracy, ours.balanced_accuracy, ours.f1, ours.log_loss, ours.roc_auc] == (
        pytest.approx(
            [
                reference.accuracy_score(y, predicted, **weighted),
                reference.balanced_accuracy_score(y, predicted, **weighted),
                reference.f1_score(
                    y, predicted, average="binary" if binary else "macro", **weighted
                ),
                reference.log_loss(y, p, **weighted),
                reference.roc_auc_score(y, p[:, 1] if binary else p, multi_class="ovr", **weighted),
            ]
        )
    )
    assert ours.confusion_matrix == reference.confusion_matrix(y, predicted).tolist()
    for point in ours.thresholds[30:70:10]:
        flagged = p[:, 1] >= point.threshold
        assert point.precision == pytest.approx(reference.precision_score(y, flagged, **weighted))
        assert point.recall == pytest.approx(reference.recall_score(y, flagged, **weighted))


def surveyed(rows, rng):
    p = rng.beta(0.7, 0.7, rows)
    y = (rng.random(rows) < p).astype(np.intp)
    weights = rng.lognormal(sigma=0.8, size=rows) * (1 + 3 * y)
    return Outcome(y, (p > 0.5).astype(np.intp), np.column_stack((1 - p, p)), 2, 1, None, weights)


@pytest.mark.exhaustive
@pytest.mark.parametrize("metric", ["accuracy", "f1", "roc_auc", "log_loss"])
def test_a_weighted_interval_covers_the_true_score(metric):
    rng, runs = np.random.default_rng(0), 300
    truth = surveyed(200_000, rng).score(metric)
    intervals = np.array([score_interval(surveyed(600, rng), metric) for _ in range(runs)])
    covered = (intervals[:, 0] <= truth) & (truth <= intervals[:, 1])
    assert covered.mean() >= 0.95 - 3 * np.sqrt(0.95 * 0.05 / runs)
    assert np.ptp(intervals, axis=1).mean() < 1.6 * 2 * 1.96 * intervals.mean(axis=1).std()


def test_target_accuracy_holds_when_the_heavy_rows_are_the_wrong_ones():
    rng, promised = np.random.default_rng(0), 0
    for _ in range(200):
        # By weight, 89.9% are right at every cut, so that any promise of 90% is false.
        wrong, scores = rng.random(1500) < 0.101 / (8 * 0.899 + 0.101), rng.random(1500)
        answers = Answers(np.zeros(1500, int), 1 * wrong, scores, scores, None, 1.0 + 7 * wrong)
        promised += Confidence.of(answers, 0.9).threshold is not None
    assert promised <= 200 * (1 - LEVEL) + 6


@pytest.mark.parametrize(
    ("cell", "shown"), [("", "a gap"), ("-1", "'-1'"), ("inf", "'inf'"), ("heavy", "'heavy'")]
)
def test_a_bad_weight_is_refused_with_its_line(cell, shown):
    frame = loans().astype({"w": str})
    frame.loc[3, "w"], frame.loc[40, "w"] = "0", cell
    with pytest.raises(InvalidInputError, match=f"line 42, column 'w': a weight .* not {shown}"):
        trained(frame, weight="w")
    frame.loc[40, "y"] = None
    assert trained(frame, weight="w").card.rows == 148


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight": "none"}, "0 in every row"),
        ({"weight": "only_a"}, "every row of 'b'"),
        ({"weight": "region"}, "line 2, column 'region'"),
        ({"weight": "day"}, "line 2, column 'day'"),
        ({"weight": "y"}, "one column, and not the target"),
        ({"weight": "w,debt"}, "one column"),
        ({"weight": "w", "keep": "w"}, "no feature"),
    ],
)
def test_a_column_that_cannot_be_the_weight_is_refused(options, message):
    with pytest.raises(InvalidInputError, match=message):
        trained(loans().assign(none=0, only_a=lambda f: 1 * (f.y == "a")), **options)


def test_rows_of_weight_0_are_as_if_they_were_not_there():
    frame = loans(n_classes=3)
    frame.loc[(frame.y == "c") | (frame.index % 5 == 0), "w"] = 0
    model, without = trained(frame, weight="w"), trained(frame[frame.w > 0], weight="w")
    assert model.card.classes == ["a", "b"]
    assert np.array_equal(chances(model, frame), chances(without, frame))
    assert model.card.metrics == without.card.metrics
    assert sorted(model.evidence.held_out_rows) == list(frame.index[frame.w > 0])
    assert "every row of 'c'" in model.card.warnings[codes(model).index("weightless_rows")].message


@pytest.mark.parametrize(
    "options", [{"group": "customer"}, {"time": "day", "window": "600d"}, {"text": "note"}]
)
def test_weights_go_with_groups_times_and_texts(options):
    frame = loans(300).assign(customer=np.arange(300) // 3, w=lambda f: f.w - (f.index % 9 == 0))
    frame["note"] = frame.y.map({"a": "paid on time", "b": "paid late"}).where(frame.w > 1, "paid")
    model = trained(
        frame if "text" in options else frame.drop(columns="note"), weight="w", **options
    )
    held, rows = model.evidence.held_out, model.evidence.held_out_rows
    assert "w" not in [feature.name for feature in model.card.features]
    assert held.weights.tolist() == frame.w[rows].tolist()
    right = held.y == held.predicted
    assert model.card.metrics.accuracy == pytest.approx(np.average(right, weights=frame.w[rows]))
    assert model.card.metrics.weight == "w"
