"""`segments` breaks the scores down truly, and marks a difference only where there is one."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import separatrix
from separatrix import InvalidInputError, SeparatrixWarning, train_model
from separatrix.models.artifact import Artifact, Predictor, read_artifact, write_artifact
from separatrix.models.artifact.threshold import with_threshold
from separatrix.models.columns.segmenting import Segmentation
from separatrix.models.errors import ArtifactError
from separatrix.models.evaluation.outcome import Outcome
from separatrix.models.evaluation.segments import FALSE_ALARMS, break_down
from separatrix.models.recipe import CutOptions


def applicants(rows=900, seed=0):
    """In the south, the score says nothing."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "score": rng.normal(size=rows).round(2),
            "region": rng.choice(["north", "south", "east", None], rows, p=[0.5, 0.2, 0.2, 0.1]),
            "age": rng.integers(18, 80, rows),
            "children": rng.integers(3, size=rows),
            "shop": [f"shop {n}" for n in rng.integers(45, size=rows)],
            "day": np.datetime64("2030-01-01") + rng.integers(300, size=rows),
            "w": rng.integers(1, 4, rows),
        }
    )
    odds = np.where(frame.region == "south", 0, 4 * frame.score) - 0.5
    return frame.assign(y=np.where(rng.logistic(size=rows) < odds, "yes", "no"))


def trained(frame, **options):
    defaults = {"target": "y", "algorithm": "softmax", "ignore": "region,age,shop,day,w"}
    return train_model(frame.to_csv(index=False).encode(), **defaults | options)


def by_value(metrics, column):
    (breakdown,) = (each for each in metrics.segments if each.column == column)
    return {segment.value: segment for segment in breakdown.values}


def check_regions(metrics, frame, p, threshold):
    """Against what pandas and scikit-learn make of the same predictions."""
    frame = frame.assign(p=p, flagged=p >= threshold, actual=frame.y == "yes")
    found = by_value(metrics, "region")
    assert list(found)[::3] == ["north", None]
    for value, rows in frame.groupby(frame.region.fillna("")):
        own, yes, no = found[value or None], rows[rows.actual], rows[~rows.actual]
        assert own.rows == len(rows)
        assert own.interval[0] < own.score < own.interval[1]
        assert [
            *(own.score, own.error_rate, own.actual_rate, own.positive_rate),
            *(own.false_positive_rate, own.false_negative_rate),
        ] == pytest.approx(
            [
                roc_auc_score(rows.actual, rows.p, sample_weight=rows.w),
                np.average(rows.flagged != rows.actual, weights=rows.w),
                np.average(rows.actual, weights=rows.w),
                np.average(rows.flagged, weights=rows.w),
                np.average(no.flagged, weights=no.w),
                np.average(~yes.flagged, weights=yes.w),
            ]
        )


@pytest.fixture(scope="module")
def model():
    segments = "region,age,children,shop,day"
    return trained(applicants(), segments=segments, weight="w", metric="roc_auc")


def saved(model, evidence=None):
    file = io.BytesIO()
    write_artifact(Artifact(model.card, model.pipeline, evidence or model.evidence), file)
    return file


def test_each_segment_has_the_figures_of_its_held_out_rows_at_any_threshold(model):
    frame = applicants().iloc[model.evidence.held_out_rows]
    p = model.evidence.held_out.probabilities[:, 1]
    check_regions(model.card.metrics, frame, p, 0.5)
    for threshold in (0.2, 0.7):
        opened = Predictor(read_artifact(saved(model)))
        model = Predictor(with_threshold(opened, CutOptions(threshold=threshold), {}))
        check_regions(model.card.metrics, frame, p, threshold)


def test_only_the_column_that_matters_differs(model):
    marked = {
        each.column for each in model.card.metrics.segments for own in each.values if own.differs
    }
    assert marked == {"region"}
    assert {"score", "error_rate"} <= {*by_value(model.card.metrics, "region")["south"].differs}


def test_quantities_are_binned_and_categories_capped(model):
    frame, metrics = applicants(), model.card.metrics
    assert list(by_value(metrics, "children")) == ["0", "1", "2"]
    for column in ("age", "day"):
        found = by_value(metrics, column)
        assert len(found) == 5
        for name, segment in found.items():
            ends = pd.Series(name.split(" to ")).astype(frame[column].dtype)
            assert 150 < segment.rows == frame[column].between(*ends).sum() < 210
    shops = by_value(metrics, "shop")
    assert (len(shops), list(shops)[-1]) == (20, "(26 others)")
    assert [each.rows for each in shops.values()][:19] == frame.shop.value_counts()[:19].tolist()
    assert sum(each.rows for each in shops.values()) == len(frame)


def test_a_value_that_most_rows_have_is_a_segment_of_its_own():
    frame = applicants(200)
    frame["paid"] = np.where(frame.index < 180, 100, frame.index - 180)
    found = by_value(trained(frame, segments="paid").card.metrics, "paid")
    assert {name: each.rows for name, each in found.items()} == {"0 to 19": 20, "100": 180}


def test_naming_a_column_does_not_change_the_model(model):
    plain = trained(applicants(), weight="w", metric="roc_auc")
    assert [each.name for each in model.card.features] == ["score", "children"]
    assert np.array_equal(model.pipeline.classifier.coef, plain.pipeline.classifier.coef)
    assert model.card.metrics.model_copy(update={"segments": []}) == plain.card.metrics


def test_only_held_out_rows_count_and_many_classes_have_no_positive_rates():
    frame = applicants(400)
    frame.loc[frame.score > 1, "y"], frame.loc[:9, "y"], frame.loc[10:19, "w"] = "sure", None, 0
    metrics = trained(frame, segments="day,region", time="day", weight="w").card.metrics
    assert len(by_value(metrics, "day")) <= 2
    assert sum(each.rows for each in by_value(metrics, "region").values()) == metrics.rows < 85
    north = by_value(metrics, "region")["north"]
    assert north.score == pytest.approx(1 - north.error_rate)
    assert north.positive_rate is north.false_negative_rate is None


@pytest.mark.parametrize(
    "kind", ["frame", "file", pytest.param("rows", marks=pytest.mark.exhaustive)]
)
def test_a_model_evaluates_with_the_segments_and_weights_of_its_training(model, kind, tmp_path):
    model, frame = separatrix.Model(model), applicants(500, seed=1)
    frame.to_csv(path := tmp_path / "new.csv", index=False)
    rows = frame.astype({"day": str}).replace({np.nan: None}).to_dict("records")
    metrics = model.evaluate({"frame": frame, "file": str(path), "rows": rows}[kind], threshold=0.3)
    check_regions(metrics, frame, model.predict_proba(frame)["yes"], 0.3)
    assert (metrics.weight, len(metrics.segments)) == ("w", 5)


def test_an_evaluation_may_lack_those_columns_or_name_others(model):
    model, frame = separatrix.Model(model), applicants(200, seed=1)
    with pytest.warns(SeparatrixWarning, match="has no (w|age, shop), so"):
        metrics = model.evaluate(frame.drop(columns=["w", "age", "shop"]))
    assert metrics.weight is None
    assert [each.column for each in metrics.segments] == ["region", "children", "day"]
    other = model.evaluate(frame.assign(new="all"), weight="", segments=["new"])
    assert other.accuracy == metrics.accuracy
    (whole,) = by_value(other, "new").values()
    assert (whole.score, whole.differs) == (other.roc_auc, [])
    with pytest.warns(SeparatrixWarning, match="100 rows .* with a weight of 0 left out"):
        assert model.evaluate(frame.assign(w=frame.index % 2), segments=[]).rows == 100
    for options, changed, message in [
        ({"segments": "regoin"}, {}, "regoin"),
        ({"weight": "w,age"}, {}, "one column"),
        ({}, {"w": 0}, "0 in every row"),
        ({}, {"w": frame.w.where(frame.index != 7, -2)}, "8, column 'w': .* not '-2'"),
    ]:
        with pytest.raises(InvalidInputError, match=message):
            model.evaluate(frame.assign(**changed), **options)


@pytest.mark.filterwarnings("ignore::separatrix.SeparatrixWarning")
def test_an_evaluation_takes_the_rows_of_a_group_as_one_observation():
    model = separatrix.train(
        applicants(200), target="y", algorithm="softmax", group="shop", ignore="region,age,day,w"
    )
    once = applicants(100, seed=1).assign(shop=range(100))
    copies = once.loc[once.index.repeat(9)]
    alone, grouped, ungrouped = (
        np.ptp(model.evaluate(rows).intervals["accuracy"])
        for rows in (once, copies, copies.drop(columns="shop"))
    )
    assert grouped == pytest.approx(alone, rel=0.1)
    assert ungrouped == pytest.approx(alone / 3, rel=0.1)


def test_a_feature_is_divided_as_the_model_reads_it():
    model = separatrix.Model(trained(applicants(200), ignore="shop,day", segments="region"))
    frame = applicants(6, seed=1).assign(region=["north", "NORTH", "north", "west", "west", None])
    with pytest.warns(SeparatrixWarning, match="region"):
        found = by_value(model.evaluate(frame), "region")
    assert {name: each.rows for name, each in found.items()} == {"north": 3, "west": 2, None: 1}


def test_the_target_or_too_many_columns_are_refused():
    with pytest.raises(InvalidInputError, match="both in segments and the target"):
        trained(applicants(50), segments="y")
    many = {f"c{n}": 1 for n in range(21)}
    with pytest.raises(InvalidInputError, match="up to 20 columns"):
        trained(applicants(50).assign(**many), segments=list(many))


def test_a_file_whose_segments_do_not_fit_is_refused(model):
    shifted = [replace(each, codes=each.codes + 1) for each in model.evidence.segments]
    with pytest.raises(ArtifactError, match="segments"):
        read_artifact(saved(model, replace(model.evidence, segments=shifted)))


def simulated(rng, design, rows=1500, spoilt=0.0):
    """Predictions, and two columns that have nothing to do with them but for `spoilt`.

    That share of the labels in the first column's first value is drawn at random.
    """
    groups = np.arange(rows)
    if design == "groups":
        groups = rng.choice(150, rows, p=rng.dirichlet(np.ones(150)))
    odds = 2 * rng.normal(size=rows)[groups] + rng.normal(size=rows) - 3 * (design == "rare")
    y = (rng.logistic(size=rows)[groups] < odds).astype(np.intp)
    shares = [0.2, 0.5, 0.2, 0.07, 0.02, 0.01]
    codes = rng.choice(6, rows, p=shares)[groups], rng.integers(5, size=rows)[groups]
    y = np.where((codes[0] == 0) & (rng.random(rows) < spoilt), rng.integers(2, size=rows), y)
    weights = {
        "weights": rng.lognormal(size=rows),
        "undersampled": 10.0 - 9 * y,
        "heavy errors": 1.0 + 9 * (odds * (2 * y - 1) < 0) * y,
    }.get(design)
    p = 1 / (1 + np.exp(-odds))
    grouped = groups if design == "groups" else None
    outcome = Outcome(y, 1 * (p > 0.5), np.column_stack((1 - p, p)), 2, 1, grouped, weights)
    every = np.arange(rows)
    return outcome, [Segmentation("", list("abcdef"), each).take(every) for each in codes]


DESIGNS = ["plain", "rare", "weights", "undersampled", "heavy errors", "groups"]


def alarms(design, metric, runs, **options):
    rng = np.random.default_rng(0)
    found = (break_down(*simulated(rng, design, **options), metric) for _ in range(runs))
    return np.array([[any(own.differs for own in each.values) for each in run] for run in found])


@pytest.fixture
def without_intervals(monkeypatch):
    """They take nearly all the time, and the tests of rates do not use them."""
    monkeypatch.setattr("separatrix.models.evaluation.segments.score_interval", lambda *_: None)


@pytest.mark.usefixtures("without_intervals")
@pytest.mark.parametrize("design", DESIGNS)
def test_false_alarms_are_rare(design, exhaustive):
    runs = 200 if exhaustive else 20
    allowed = runs * FALSE_ALARMS + 2 * np.sqrt(runs * FALSE_ALARMS)
    assert alarms(design, "accuracy", runs).any(axis=1).sum() <= allowed


@pytest.mark.exhaustive
@pytest.mark.parametrize("metric", ["log_loss", "roc_auc"])
def test_false_alarms_are_rare_by_other_scores(metric):
    assert alarms("rare", metric, 15).any(axis=1).sum() <= 2


@pytest.mark.usefixtures("without_intervals")
@pytest.mark.parametrize(
    ("design", "rows"), [("plain", 1500), ("weights", 4000), ("undersampled", 4000)]
)
def test_a_real_difference_is_found(design, rows):
    assert alarms(design, "accuracy", 40, rows=rows, spoilt=0.5)[:, 0].mean() >= 0.85
