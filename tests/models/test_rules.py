"""Columns made from pairs, and the mean of several fits on rules."""

import io
import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import log_loss

from separatrix import train_model
from separatrix.models.artifact import Artifact, read_artifact, write_artifact
from separatrix.models.artifact.inspection import parameters_of
from separatrix.models.basis import Basis
from separatrix.models.errors import ArtifactError
from separatrix.models.explanation.coalitions import effects_by_coalitions
from separatrix.models.features.preprocessor import Preprocessor
from separatrix.models.pipeline import PARAMS, Configuration, bagged, fit_member, fit_pipeline
from separatrix.models.progress import Progress
from separatrix.models.splits import RANDOM
from tests.models.tables import numbers
from tests.samples import columns

RULES = Configuration(PARAMS["softmax"](), basis="rules")


@pytest.fixture(scope="module", params=[2, 3])
def loans(request):
    """The class follows a ratio, and a combination of which neither category says anything."""
    rng, size = np.random.default_rng(0), 1500
    income = np.exp(2 * rng.normal(size=size)).round(4) + 0.01
    debt = (income * np.exp(0.2 * rng.normal(size=size))).round(4)
    shop, item = rng.integers(8, size=(2, size))
    score = 12 * np.log(debt / income) + 2.5 * (-1) ** (shop + item) + rng.logistic(size=size)
    table = columns(
        debt=[None if row % 50 == 0 else value for row, value in enumerate(debt)],
        income=income,
        shop=[f"s{each}" for each in shop],
        item=[f"i{each}" for each in item],
        y=np.digitize(score, [0] if request.param == 2 else [-2, 2]),
    )
    return train_model(table, algorithm="softmax", tune=True, params={"C": 1})


RAW = np.array([[3, 2.5, 1, 4], [np.nan, 9, 2, 2], [5, 0, -1, 7], [0.4, 0.5, np.nan, 0]])


def test_a_ratio_and_a_cross_are_found_and_named_in_the_users_terms(loans):
    names = " ".join(parameters_of(loans).columns)
    assert "ramp(debt / income, " in names
    assert "ramp(odds(shop & item, 1), " in names
    assert loans.card.metrics.roc_auc > 0.85


def test_a_formulas_ramps_are_those_of_the_users_values(loans):
    values, X = parameters_of(loans), loans.pipeline.transform(RAW)
    found = [re.fullmatch(r"ramp\(debt / income, (\S+), (\S+)\)", n) for n in values.columns]
    assert any(found)
    ratios = np.array([1.2, 0, 0, 0.8])  # A gap, or a division by zero, gives 0.
    for column, ramp in enumerate(found):
        if ramp:
            start, end = map(float, ramp.groups())
            by_hand = np.clip((ratios - start) / (end - start), 0, 1)
            np.testing.assert_allclose(X[:, column] * values.scale[column], by_hand, atol=1e-6)


def test_reasons_through_pairs_are_the_shapley_values(loans):
    explainer = loans.explainer
    assert explainer.is_closed_form
    for raw in RAW:
        game = explainer.game(raw, {})
        enumerated, _ = effects_by_coalitions(loans.pipeline, game, 1, Progress())
        found = explainer.attribute(game, 1, Progress())
        np.testing.assert_allclose(found.effects, enumerated, atol=1e-9)


def test_pairs_are_stored_whole_and_damage_is_refused(loans):
    pipeline, file = loans.pipeline, io.BytesIO()
    write_artifact(Artifact(loans.card, pipeline), file)
    assert np.array_equal(read_artifact(file).pipeline.classify(RAW)[1], pipeline.classify(RAW)[1])
    arrays = pipeline.basis.to_arrays()
    faults = {
        "formulas": [[[3, 0, 1]], [[0, 0, 2]]],
        "crosses": [[[0, 2]], [[2, 9]]],
        "cross_cells_0": [arrays["cross_cells_0"][::-1]],
        "cross_odds_0": [arrays["cross_odds_0"][1:]],
    }
    for name, damaged in [(key, each) for key, own in faults.items() for each in own]:
        with pytest.raises(ArtifactError):
            Basis.from_arrays(
                pipeline.preprocessor, arrays | {name: np.array(damaged)}, len(loans.card.classes)
            )


def noisy(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 8))
    return numbers(X, (2 * np.abs(X[:, 0]) - 1.5 + X[:, 1] + rng.logistic(size=rows) > 0) * 1)


def test_columns_that_act_alone_make_no_pair():
    assert not fit_pipeline(noisy(1500, 0), RULES, Progress()).basis.inputs.pairs.sources


@pytest.fixture(scope="module")
def fits():
    samples = noisy(600, 0)
    shared = Preprocessor.fit(samples, "standard")
    folds = RANDOM(samples.rows, samples.y, 0)
    return [fit_member(samples.take(f.train), RULES, shared, Progress(), RANDOM) for f in folds]


def test_a_bag_is_one_softmax_with_the_mean_log_odds_of_its_fits(fits):
    raw = noisy(500, 1).raw
    mean = np.mean([fit.decision(raw) for fit in fits], axis=0)
    np.testing.assert_allclose(bagged(fits, noisy(600, 0)).decision(raw), mean, atol=1e-9)


def test_fits_with_different_gaps_and_pairs_are_merged_column_by_column():
    rng, size = np.random.default_rng(0), 500
    X = np.exp(rng.normal(size=(size, 4)))
    samples = numbers(X, np.digitize(X[:, 2] / X[:, 3], [0.7, 1.5]))
    X[0, 0] = X[-1, 1] = np.nan
    shared, parts = Preprocessor.fit(samples, "standard"), (np.arange(200), np.arange(100, size))
    fits = [fit_member(samples.take(rows), RULES, shared, Progress(), RANDOM) for rows in parts]
    assert [bool(fit.basis.inputs.pairs.formulas) for fit in fits] == [False, True]
    mean = np.mean([fit.decision(X) for fit in fits], axis=0)
    np.testing.assert_allclose(bagged(fits, samples).decision(X), mean, atol=1e-9)


def test_pruning_a_bag_barely_moves_its_log_odds(fits, monkeypatch):
    whole, raw = bagged(fits, noisy(600, 0)), noisy(500, 1).raw
    monkeypatch.setattr("separatrix.models.basis.bagging.MAX_TERMS", whole.dense_width // 2)
    pruned = bagged(fits, noisy(600, 0))
    assert pruned.dense_width == whole.dense_width // 2
    assert np.std(pruned.decision(raw) - whole.decision(raw)) < 0.05 * whole.decision(raw).std()


def test_a_bag_beats_one_fit_on_all_the_rows():
    new, losses = noisy(4000, 1), []
    for configuration in RULES, replace(RULES, is_bagged=True):
        pipeline = fit_pipeline(noisy(600, 0), configuration, Progress())
        losses.append(log_loss(new.y, pipeline.classify(new.raw)[1]))
    assert losses[1] < losses[0]
