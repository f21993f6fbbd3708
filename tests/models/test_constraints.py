"""`increasing` and `decreasing` hold for every row, whatever the data say."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from separatrix.models.basis import bagging
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.samples import Samples, take_bags
from separatrix.models.pipeline import bagged
from separatrix.models.softmax.fit import fit_softmax
from separatrix.models.softmax.params import SoftmaxParams
from separatrix.models.sparse_matrix import Sparse, hstack
from separatrix.models.tables.read import read_table
from separatrix.models.training.model import train_model
from tests.samples import columns

CONSTRAINTS = {"increasing": ["debt", "delays"], "decreasing": ["income"]}
NOTES = np.array(["", "asked twice for more time to pay the bill", "has always settled early"])


def loans(seed, count=900):
    """Each constrained column has the wrong effect somewhere: in a range, a region or a pair."""
    rng = np.random.default_rng(seed)
    debt, income, assets, age = rng.normal(size=(4, count)).round(3)
    assets = (debt + assets / 4).round(3)
    delays, region = rng.integers(5, size=count), rng.choice(["north", "south"], count)
    log_odds = 3 * np.sin(4 * (debt - assets)) + 4 * (debt - assets) + income * age - income
    log_odds += np.where(region == "north", 0.6, -0.6) * (delays - 2) + 1.5 * (delays == 1)
    y = np.where(log_odds + rng.logistic(size=count) > 1, "bad", "good")
    income = np.where(rng.random(count) < 0.05, "", income)
    numbers = {"debt": debt, "income": income, "delays": delays, "assets": assets, "age": age}
    return numbers | {"region": region, "y": y}


def train(table, **options):
    return train_model(columns(**table), target="y", **options)


def worst_moves(model, seed):
    """For each column of `CONSTRAINTS`, the most that a rise moves `positive` the wrong way."""
    rng, features = np.random.default_rng(seed), model.card.features
    raw = rng.normal(size=(200, len(features))) * rng.choice([1, 1, 1, 50], (200, 1))
    bags = {}
    for index, feature in enumerate(features):
        if feature.has_bag:
            bags[index] = feature.bag_of_cells(rng.choice(NOTES, len(raw)).tolist())
        elif feature.kind == "category":
            raw[:, index] = rng.integers(-1, len(feature.categories), size=len(raw))
    raw[rng.random(raw.shape) < 0.1] = np.nan
    far = np.array([10, 1e6, 1e305])
    values = np.sort([*-far, *far, *rng.uniform(-4, 5, 60)])
    rows = np.arange(len(raw)).repeat(len(values))
    names, positive = [f.name for f in features], model.card.classes.index(model.card.positive)
    moves = {}
    for option, sign in ("increasing", -1), ("decreasing", 1):
        for name in CONSTRAINTS[option]:
            swept = raw[rows]
            swept[:, names.index(name)] = np.tile(values, len(raw))
            predicted, p = model.pipeline.classify(swept, bags=take_bags(bags, rows))
            assert predicted.min() >= 0
            moves[name] = (sign * np.diff(p[:, positive].reshape(len(raw), -1))).max()
    return moves


def assert_monotone(model, seed=0):
    assert max(worst_moves(model, seed).values()) < 1e-12


@cache
def tuned(seed):
    return train(loans(seed), **CONSTRAINTS)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.exhaustive) for seed in range(1, 4))]
)
def test_raising_a_constrained_column_never_moves_the_probability_the_wrong_way(seed):
    model = tuned(seed)
    assert_monotone(model, seed)
    assert {entry.algorithm for entry in model.card.leaderboard} == {"softmax"}
    assert model.card.converged
    assert model.card.metrics.roc_auc > 0.85

    free = train(loans(seed), algorithm="softmax", basis="rules")
    assert min(worst_moves(free, seed).values()) > 0.01


def test_constrained_columns_still_count_in_interactions_and_differences():
    pipeline, names = tuned(0).pipeline, [feature.name for feature in tuned(0).card.features]
    sources, coef = pipeline.basis.inputs.sources(), pipeline.classifier.coef[0]
    rules = [rule for rule, c in zip(pipeline.basis.terms.rules(), coef, strict=True) if c]
    used = {frozenset(tuple(names[i] for i in sources[c.column]) for c in rule) for rule in rules}
    assert {("debt", "assets")} in used
    assert {("delays",), ("region",)} in used
    assert {("income",), ("age",)} in used


def test_the_terms_that_pruning_keeps_take_over_the_others_within_their_signs(monkeypatch):
    monkeypatch.setattr(bagging, "MAX_TERMS", 300)
    card, pipeline = tuned(0).card, tuned(0).pipeline
    table = read_table(columns(**loans(0)))
    raw = np.column_stack(
        [f.encode_column(c)[0] for f, c in zip(card.features, table.columns, strict=False)]
    )
    free = Samples(card.features, card.classes, raw, np.zeros(len(raw), np.intp))
    up = 1 if card.positive == card.classes[1] else -1
    bound = replace(free, directions={"debt": up, "delays": up, "income": -up})

    def pruned(samples):
        result = bagged([pipeline], samples)
        assert result.basis.terms.width == 300
        assert np.abs(result.decision(raw) - pipeline.decision(raw)).mean() < 0.1
        return result.basis.signs(bound.directions_by_position()) * result.classifier.coef[0]

    assert pruned(free).min() < 0 == pruned(bound).min()


@pytest.mark.parametrize(
    "options",
    [
        {"tune": False},
        {"basis": "none", "scaling": "minmax", "class_weight": "balanced"},
        {"basis": "rules", "tune": False, "scaling": "none", "min_recall": 0.9},
        {"basis": "rules", "tune": False, "params": {"solver": "lbfgs", "max_iter": 1}},
        {"params": {"solver": "gd", "batch_size": 100, "max_iter": 20}},
        {"basis": "rules", "tune": False, "weight": "exposure"},
        {"tune": False, "params": {"C": "inf"}, "time": "age"},
        {"tune": False, "text": ["note"]},
        {"tune": False, "text": ["note"], "basis": "rules"},
    ],
    ids=str,
)
def test_the_constraints_hold_under_any_method(options):
    table = loans(1, 300) | {"exposure": np.arange(300) % 7 / 2}
    if "text" in options:
        table["note"] = NOTES[(table["y"] == "good") + (table["age"] > 0).astype(int)]
    # For this class, even a straight line would go the wrong way in debt and income.
    assert_monotone(train(table, positive="good", **CONSTRAINTS, **options))


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("C", [0.1, 100])
def test_the_fit_reaches_the_optimum_within_the_signs(C, is_sparse):
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(400, 30)) + rng.normal(size=(400, 1))
    dense[:, 1], dense[:, 2] = dense[:, 0], 7
    rare = (rng.random((400, 50)) < 0.05).astype(float)
    X, signs = np.hstack((dense, rare)), rng.integers(-1, 2, size=30)
    y = (X @ rng.normal(size=80) / 3 + rng.logistic(size=400) > 0).astype(np.intp)
    weights = rng.uniform(0, 2, 400)

    def loss(theta):
        scores = X @ theta[:-1] + theta[-1]
        residuals = weights * (expit(scores) - y)
        value = weights @ (np.logaddexp(0, scores) - y * scores) + theta[:-1] @ theta[:-1] / C / 2
        return value, np.append(residuals @ X + theta[:-1] / C, residuals.sum())

    limits = {-1: (None, 0), 0: (None, None), 1: (0, None)}
    bounds = [limits[sign] for sign in np.pad(signs, (0, 51))]
    best = minimize(loss, np.zeros(81), jac=True, bounds=bounds, tol=1e-14)
    matrix = hstack(dense, [Sparse.of_array(rare)]) if is_sparse else X
    model = fit_softmax(matrix, y, 2, SoftmaxParams(C=C), weights, signs=signs)
    assert model.converged
    assert (signs * model.coef[0, :30]).min() == 0
    assert loss(np.append(model.coef, model.intercept))[0] == pytest.approx(best.fun, rel=1e-6)


def fought(model):
    return {
        w.context["column"]: w for w in model.card.warnings if w.code == "constraint_fights_data"
    }


def test_only_a_constraint_that_fights_the_data_is_pointed_out():
    rng = np.random.default_rng(0)
    table = {name: rng.normal(size=1500).round(3) for name in ("up", "down", "dip", "step")}
    table |= {f"noise{index}": rng.normal(size=1500).round(3) for index in range(10)}
    log_odds = table["up"] - table["down"] + table["dip"] ** 2 + 3 * (table["step"] > 1) - 2.5
    y = np.where(log_odds + rng.logistic(size=1500) > 0, "bad", "good")
    warnings = fought(train(table | {"y": y}, tune=False, increasing=list(table)))
    assert warnings.keys() == {"down", "dip"}
    assert "clearly less often bad where it is" in warnings["down"].message
    assert "set increasing without down" in warnings["down"].message

    turned = fought(train(table | {"y": y}, tune=False, positive="good", decreasing=["up,down"]))
    assert turned.keys() == {"down"}
    assert "clearly more often good" in turned["down"].message


def test_a_column_that_separates_the_classes_does_not_fight_the_data():
    debt = np.random.default_rng(0).normal(size=400).round(3)
    options = {"positive": True, "increasing": ["debt"], "params": {"C": "inf"}, "tune": False}
    assert not fought(train({"debt": debt, "y": debt > 0}, **options))


def test_rows_that_repeat_in_groups_are_no_evidence_against_a_constraint():
    rng = np.random.default_rng(0)
    customer = np.arange(100).repeat(20)
    table = {f"noise{index}": rng.normal(size=100).round(3)[customer] for index in range(5)}
    labels = {"customer": customer, "y": rng.choice(["bad", "good"], 100)[customer]}
    assert not fought(train(table | labels, tune=False, group="customer", increasing=list(table)))


@pytest.mark.parametrize("name", ["grade", "grade_code"])
def test_a_constrained_column_is_never_taken_for_codes(name):
    rng = np.random.default_rng(0)
    grade = rng.integers(12, size=600)
    table = {name: grade, "y": np.where(grade % 2 + rng.normal(size=600) / 2 > 0.6, "bad", "good")}
    assert train(table, tune=False).card.features[0].kind == "category"
    assert train(table, tune=False, increasing=[name]).card.features[0].kind == "number"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "svm"}, "only softmax can guarantee increasing.*set algorithm=auto"),
        ({"params": {"kernel": "rbf"}}, "params are those of the SVM; set params"),
        ({"basis": "ramps"}, "basis=ramps is the SVM's; set basis=auto"),
        ({"target": "delays"}, "increasing is for two classes, and the target has 5; set incr"),
        ({"decreasing": ["debt"]}, "'debt' is both in increasing and in decreasing"),
        ({"decreasing": ["region"]}, "decreasing: 'region' is a category, .* set decreasing"),
        ({"increasing": ["day"]}, "'day' is a date"),
        ({"increasing": ["same"]}, "'same' is left out .* set keep=same"),
        ({"group": "debt"}, r"'debt' is left out \(the group\)"),
    ],
)
def test_what_cannot_be_guaranteed_is_refused(options, message):
    table = loans(0, 100) | {"same": [1] * 100, "day": np.datetime64("2030-01-01") + range(100)}
    with pytest.raises(InvalidInputError, match=message):
        train_model(columns(**table), **{"target": "y", "increasing": ["debt"]} | options)
