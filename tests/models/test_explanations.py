"""Reasons, against Shapley's definition applied to the served probabilities."""

from dataclasses import replace
from itertools import combinations
from math import factorial

import numpy as np
import pytest

from separatrix import Predictor, train_model
from separatrix.models.artifact import Artifact
from separatrix.models.artifact.inspection import effects_of
from separatrix.models.explanation import coalitions
from tests.samples import columns, messages


def mixed(n_classes, rows=400):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, rows)).round(2)
    shop, start = rng.integers(30, size=rows), rng.integers(300, size=rows)
    length = rng.integers(20, size=rows)
    score = 3 * a * (b > 0) + 2 * (shop % 2) + length / 5 + rng.logistic(size=rows) / 2
    first = np.datetime64("2024-01-01") + start
    return columns(
        a=a,
        b=[None if row % 7 == 0 else value for row, value in enumerate(b)],
        shop=[f"shop {each}" for each in shop],
        opened=first,
        closed=first + length,
        y=np.searchsorted(np.quantile(score, np.arange(1, n_classes) / n_classes), score),
    )


def typical_row(model):
    return {
        f.name: f.categories[np.argmax(f.histogram)]
        if f.categories
        else None
        if f.kind in ("text", "date")
        else f.median
        for f in model.card.features
    }


def served_score(model, rows, label):
    prediction = model.predict(rows, decision=True, missing="fill")
    if prediction.probabilities is None:
        values = prediction.decision
        return values * (1 if label else -1) if values.ndim == 1 else values[:, label]
    logs = np.log(prediction.probabilities)
    return logs[:, label] - (logs[:, 1 - label] if logs.shape[1] == 2 else logs.mean(axis=1))


def by_definition(model, row, typical, label):
    names, n = list(row), len(row)
    sets = [frozenset(each) for size in range(n + 1) for each in combinations(names, size)]
    rows = [typical | {name: row[name] for name in each} for each in sets]
    worth = dict(zip(sets, served_score(model, rows, label), strict=True))
    effects = {
        name: sum(
            factorial(len(s))
            * factorial(n - len(s) - 1)
            / factorial(n)
            * (worth[s | {name}] - worth[s])
            for s in sets
            if name not in s
        )
        for name in names
    }
    return worth[sets[0]], effects, worth[sets[-1]]


def assert_reasons_for_one_class(model, row, typical):
    """For a class that was not predicted, with each sign."""
    label = (model.predict([row], missing="fill").indices[0] + 1) % len(model.card.classes)
    base, effects, output = by_definition(model, row, typical, label)
    options = {"explain_class": model.card.classes[label], "missing": "fill"}
    for word, sign in {"positive": 1, "negative": -1}.items():
        own = sorted((n for n in row if sign * effects[n] > 1e-7), key=lambda n: -abs(effects[n]))
        for count in (1, 99):
            (found,) = model.predict(
                [row], explain=count, explain_sign=word, **options
            ).explanations
            ours = {each["feature"]: each["effect"] for each in found["contributions"]}
            assert ours == pytest.approx({name: effects[name] for name in own[:count]}, abs=1e-6)
            assert found["class"] == options["explain_class"]
            assert (found["base"], found["output"]) == pytest.approx((base, output), abs=1e-6)
            assert base + sum(ours.values()) + found["rest"] == pytest.approx(output, abs=1e-6)


def assert_shapley(model, rows, typical):
    assert_reasons_for_one_class(model, rows[0], typical)
    prediction = model.predict(rows, explain=99, missing="fill")
    for row, label, found in zip(rows, prediction.indices, prediction.explanations, strict=True):
        base, effects, output = by_definition(model, row, typical, label)
        assert (found["class"], found["exact"], found["rest"]) == (
            model.card.classes[label],
            True,
            0,
        )
        assert (found["base"], found["output"]) == pytest.approx((base, output), abs=1e-6)
        ours = {each["feature"]: each["effect"] for each in found["contributions"]}
        assert ours == pytest.approx(effects, abs=1e-6)
        assert list(map(abs, ours.values())) == sorted(map(abs, ours.values()), reverse=True)
        assert model.predict([row], explain=99, missing="fill").explanations == [found]


ROWS = [
    {"a": 1.2, "b": 0.7, "shop": "shop 3", "opened": "2024-05-01", "closed": "2024-05-19"},
    {"a": -2.0, "b": None, "shop": "new", "opened": "2024-05-04", "closed": None},
]
KINDS = {
    "softmax": {"algorithm": "softmax"},
    "rules": {"algorithm": "softmax", "basis": "rules"},
    "linear": {"algorithm": "svm", "params": {"kernel": "linear"}},
    "linear ramps": {"algorithm": "svm", "basis": "ramps", "params": {"kernel": "linear"}},
    "rbf": {"algorithm": "svm"},
    "votes": {"algorithm": "svm", "params": {"probability": False}},
}


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_reasons_are_shapley_values(kind, n_classes):
    model = train_model(mixed(n_classes), dates=["opened", "closed"], test_size=0.2, **KINDS[kind])
    is_linear = "softmax" in KINDS[kind].values() or ("linear" in kind and n_classes == 2)
    assert model.explainer.is_closed_form == is_linear
    assert_shapley(model, ROWS, typical_row(model))
    values = [
        {c["feature"]: c["value"] for c in e["contributions"]}
        for e in model.predict(ROWS, explain=9, missing="fill").explanations
    ]
    assert values == ROWS


@pytest.mark.parametrize("n_classes", [2, 3])
def test_so_are_a_blends(n_classes):
    first, second = (
        train_model(mixed(n_classes), dates=["opened", "closed"], test_size=0.2, **KINDS[kind])
        for kind in ("rules", "rbf")
    )
    blend = replace(first.pipeline, partner=second.pipeline, weight=0.6)
    assert_shapley(Predictor(Artifact(first.card, blend)), ROWS, typical_row(first))


@pytest.mark.parametrize("algorithm", ["softmax", "svm"])
def test_a_text_is_one_column_and_its_words_are_ranked(algorithm):
    texts, topics = messages(200)
    table = columns(note=texts, size=np.arange(200) % 7, y=topics)
    model = train_model(table, algorithm=algorithm, test_size=0.2)
    row = {"note": "Please tell me why the CHARGEBACK has never been here", "size": 6}
    assert_shapley(model, [row], typical_row(model))
    long = row | {"note": " ".join(f"word{n}" for n in range(200)) + " chargeback"}
    for found in model.predict([row, long], explain=1).explanations:
        (reason,) = found["contributions"]
        assert (reason["feature"], reason["words"][0]["word"]) == ("note", "chargeback")
        assert reason["words"][0]["effect"] > 0
        assert found["base"] + reason["effect"] + found["rest"] == pytest.approx(found["output"])

    mixed_topics = row | {"note": "Why has the chargeback for my card been returned"}
    asked = {"explain": 2, "explain_class": "refund"}
    both, only = (
        model.predict([mixed_topics], **asked, explain_sign=sign).explanations[0]["contributions"][
            0
        ]
        for sign in (None, "positive")
    )
    assert {each["word"]: each["effect"] for each in both["words"]}["card"] < 0
    assert only["words"] == [each for each in both["words"] if each["effect"] > 0]


@pytest.mark.parametrize("algorithm", ["softmax", "svm"])
def test_each_sparse_column_has_its_own_effect(algorithm):
    rng = np.random.default_rng(0)
    chosen = [np.sort(rng.choice(3000, 5, replace=False) + 3) for _ in range(300)]
    lines = (
        f"{i % 2} {1 + i % 2}:1 " + " ".join(f"{c}:1" for c in each)
        for i, each in enumerate(chosen)
    )
    model = train_model("\n".join(lines).encode(), algorithm=algorithm, test_size=0.2)
    (feature,) = model.card.features
    row = {feature.terms[index]: value for index, value in {0: 1, 5: 2, 40: 0.5}.items()}
    assert_shapley(model, [row], dict.fromkeys(row, 0))


def test_the_estimate_adds_up_and_finds_the_top_feature(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 12)).round(3)
    y = X[:, 0] * X[:, 1] + np.sin(X[:, 2:8]).sum(axis=1) / 2 + X[:, 8] * X[:, 9] * X[:, 10] > 0
    table = columns(**{f"f{i}": X[:300, i] for i in range(12)}, y=y[:300].astype(int))
    model = train_model(table, algorithm="svm", test_size=0.2)
    prediction = model.predict(X[300:], explain=1)
    estimates = prediction.explanations
    assert not any(each["exact"] for each in estimates[:3])
    assert model.predict(X[350:351], explain=1).explanations == [estimates[50]]
    served = np.abs(np.log(prediction.probabilities[:, 1] / prediction.probabilities[:, 0]))
    assert [each["output"] for each in estimates] == pytest.approx(served, abs=1e-6)

    monkeypatch.setattr(coalitions, "MAX_ENUMERATED_PLAYERS", 12)
    exact = model.predict(X[300:], explain=1).explanations
    tops = [[e["contributions"][0]["feature"] for e in each] for each in (estimates, exact)]
    assert np.mean(np.equal(*tops)) >= 0.95


@pytest.mark.parametrize("algorithm", ["softmax", "svm"])
def test_a_feature_that_the_model_ignores_gets_zero(algorithm):
    x = np.arange(80) % 40 + 0.5
    table = columns(x=x, same=["one"] * 80, y=(x > 20).astype(int))
    model = train_model(
        table,
        algorithm=algorithm,
        keep=["same"],
        params={"kernel": "linear"} if algorithm == "svm" else {},
    )
    (found,) = model.predict([{"x": 30, "same": "another"}], explain=2).explanations
    assert found["contributions"][1] == {
        "feature": "same",
        "value": "another",
        "effect": pytest.approx(0, abs=1e-6),
    }
    rows = [{"x": 30, "same": "another"}, {"x": 3, "same": "another"}]
    for label in (1, 1.0, "1", "1.0"):
        found = model.predict(rows, explain=2, explain_class=label, explain_sign="positive")
        assert [[c["feature"] for c in e["contributions"]] for e in found.explanations] == [
            ["x"],
            [],
        ]


def test_an_effect_curve_is_the_reason_of_a_row_that_is_otherwise_typical():
    model = train_model(mixed(2), algorithm="softmax", basis="rules", test_size=0.2)
    effects = effects_of(model)
    assert effects.classes == [model.card.positive]
    assert {curve.feature for curve in effects.curves} == {"a", "b", "shop"}
    label = model.card.classes.index(model.card.positive)
    for curve in effects.curves:
        rows = [typical_row(model) | {curve.feature: value} for value in curve.values]
        scores = served_score(model, [typical_row(model), *rows], label)
        assert curve.effects[0] == pytest.approx(scores[1:] - scores[0], abs=1e-6)
