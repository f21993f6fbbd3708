"""The learned bases, the blend, and the search that chooses them."""

import io
import json
import pickle
import re
import zipfile
from hashlib import sha256

import numpy as np
import pytest
from sklearn.metrics import log_loss
from sklearn.svm import SVC

from separatrix import train_model
from separatrix.models.artifact import Artifact, Predictor, read_artifact, write_artifact
from separatrix.models.artifact.inspection import parameters_of
from separatrix.models.errors import ArtifactError, InvalidInputError
from separatrix.models.features.category import CategoryFeature
from separatrix.models.features.samples import Samples
from separatrix.models.pipeline import PARAMS, Configuration, fit_pipeline
from separatrix.models.progress import Progress
from separatrix.models.splits import RANDOM
from separatrix.models.svm.params import SVMParams
from separatrix.models.training.fit import train
from separatrix.models.tuning.tasks import run_task
from tests.models.reference import fit_svm
from tests.models.tables import blobs, goal_for, numbers, rings, trained
from tests.samples import columns

AUTO = {"tune": True, "basis": "auto", "rank_by": "log_loss"}
SOFTMAX, SVM = {"softmax": {}}, {"svm": {}}


def drawn(rule, rows=600, width=4, seed=0):
    X = np.random.default_rng(seed).normal(size=(rows, width))
    return numbers(X, rule(X).astype(int))


def accuracy(samples, params, basis):
    return trained(samples, params, basis=basis, test_size=0.3).card.metrics.accuracy


def as_bytes(artifact):
    file = io.BytesIO()
    write_artifact(artifact, file)
    return file.getvalue()


@pytest.mark.parametrize(
    "rule",
    [
        pytest.param(lambda X: np.abs(X[:, 0]) > 0.7, id="curve"),
        pytest.param(lambda X: np.sin(4 * X[:, 0]) > 0, id="steps"),
        pytest.param(lambda X: (X[:, 0] > 0.2) ^ (X[:, 1] > -0.2), id="interaction"),
    ],
)
def test_softmax_learns_what_no_straight_line_can(rule):
    samples = drawn(rule)
    assert accuracy(samples, SOFTMAX, "none") < 0.72
    assert accuracy(samples, {"softmax": {"C": 16}}, "rules") > 0.9


@pytest.mark.parametrize("threshold", [37, 202, 333])
def test_a_sharp_threshold_among_hundreds_of_values_is_found_exactly(threshold):
    values = np.tile(np.arange(400.0), 5)
    samples = numbers(values[:, None], (values > threshold).astype(int))
    pipeline = fit_pipeline(
        samples, Configuration(PARAMS["softmax"](C=16), basis="rules"), Progress()
    )
    predicted, _ = pipeline.classify(np.array([[threshold], [threshold + 1.0]]))
    assert predicted.tolist() == [0, 1]


@pytest.mark.parametrize(("params", "basis"), [(SOFTMAX, "rules"), (SVM, "ramps")])
def test_a_gap_is_a_signal_of_its_own(params, basis):
    samples = blobs((100, 100), distance=0)
    samples.raw[samples.y == 1, 0] = np.nan
    assert accuracy(samples, SOFTMAX, "none") < 0.7
    assert accuracy(samples, params, basis) > 0.95


def test_the_svms_distance_survives_skew_and_useless_columns():
    samples = drawn(lambda X: np.abs(X[:, 0]) > 0.7, width=25)
    samples.raw[:, 0] = np.exp(2 * samples.raw[:, 0])
    assert accuracy(samples, SVM, "none") < 0.7
    assert accuracy(samples, {"svm": {"C": 8}}, "ramps") > 0.85


def with_many_values(n_values, rows, labels):
    rng = np.random.default_rng(0)
    codes = rng.integers(n_values, size=rows)
    feature = CategoryFeature(name="shop", categories=list(map(str, range(n_values))))
    y = labels(codes, rng).astype(np.intp)
    return Samples([feature], list(range(y.max() + 1)), codes[:, None].astype(float), y)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_many_values_are_encoded_by_their_labels_where_one_hot_pools_them(n_classes):
    samples = with_many_values(600, 2400, lambda codes, _: codes % n_classes)
    artifact = trained(samples, SOFTMAX, basis="rules", test_size=0.3)
    assert artifact.card.metrics.accuracy > 0.9
    assert accuracy(samples, SOFTMAX, "none") < 0.75
    loaded = read_artifact(io.BytesIO(as_bytes(artifact))).pipeline
    predicted, probabilities = loaded.classify(np.array([[7], [-1], [np.nan]]))
    assert predicted[0] == 7 % n_classes
    assert probabilities[1:].max() < 0.8


def test_values_that_each_have_a_column_stay_one_hot():
    samples = with_many_values(30, 900, lambda codes, _: codes % 2)
    arrays = trained(samples, SOFTMAX, basis="rules", test_size=0.3).pipeline.basis.to_arrays()
    assert not [name for name in arrays if name.startswith("encoding")]


@pytest.mark.parametrize(
    "samples",
    [
        numbers(np.random.default_rng(0).normal(size=(300, 60)), np.arange(300) % 2),
        with_many_values(200, 300, lambda codes, rng: rng.permutation(300) % 2),
    ],
    ids=["many columns", "many values"],
)
def test_on_random_labels_the_reported_score_stays_at_chance(samples):
    metrics = trained(samples, {"softmax": {"C": 4}, "svm": {"C": 8}}, basis="auto").card.metrics
    assert metrics.accuracy == pytest.approx(0.5, abs=3 * 0.5 / np.sqrt(300))
    assert metrics.log_loss > 0.68


def smooth_and_banded(rows, seed):
    """A smooth boundary, which suits the SVM, and a narrow band, which suits softmax's steps."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 5))
    band = (X[:, 4] > 0.1) & (X[:, 4] < 0.35)
    y = band | (np.sin(X[:, :4].sum(axis=1)) + 0.1 * rng.logistic(size=rows) > 0.3)
    return (10 * X + 50).round(3), y.astype(int)


ROWS, LABELS = smooth_and_banded(5000, seed=1)


@pytest.fixture(scope="module")
def mixed():
    X, y = smooth_and_banded(900, seed=0)
    return columns(**{f"x{i}": x for i, x in enumerate(X.T)}, y=y)


@pytest.fixture(scope="module")
def blended(mixed):
    return train_model(mixed)


@pytest.fixture(scope="module")
def members(blended):
    return [member.classify(ROWS)[1] for member, _ in blended.pipeline.weighted_members]


def test_a_blend_is_the_weighted_mean_of_its_members_log_probabilities(blended, members):
    card, prediction = blended.card, blended.predict(ROWS, decision=True)
    assert {member.algorithm for member in card.blend} == {"softmax", "svm"}
    assert (card.algorithm, card.params) == (card.blend[0].algorithm, card.blend[0].params)
    assert card.blend[0].weight >= card.blend[1].weight
    logs = sum(each.weight * np.log(p) for each, p in zip(card.blend, members, strict=True))
    np.testing.assert_allclose(prediction.decision, logs[:, 1] - logs[:, 0], atol=1e-9)
    assert prediction.labels == (prediction.decision > 0).astype(int).tolist()


@pytest.mark.parametrize("member", [0, 1])
def test_on_new_rows_a_blend_beats_its_member(blended, members, member):
    assert log_loss(LABELS, blended.predict(ROWS).probabilities) < log_loss(LABELS, members[member])


def test_a_blend_answers_alike_when_stored_alone_or_in_a_long_batch(blended, tmp_path):
    blended.save(tmp_path / "blend.zip")
    loaded, expected = Predictor.load(tmp_path / "blend.zip"), blended.predict(ROWS).probabilities
    np.testing.assert_array_equal(loaded.predict(ROWS).probabilities, expected)
    for row in range(0, len(ROWS), 499):
        alone = loaded.predict(ROWS[[row]]).probabilities
        np.testing.assert_allclose(alone[0], expected[row], rtol=0, atol=1e-9)


def test_the_search_ranks_by_log_loss_and_reports_accuracy(blended):
    card = blended.card
    assert (card.metric, card.origin.metric) == ("accuracy", None)
    for algorithm in PARAMS:
        own = [e for e in card.leaderboard if (e.algorithm, e.basis != "none") == (algorithm, True)]
        losses = [entry.log_loss for entry in own if entry.rows == own[-1].rows]
        assert losses == sorted(losses)
        assert all(0.5 < entry.score <= 1 for entry in own)
    tried = {(entry.basis, entry.params.get("kernel")) for entry in card.leaderboard}
    assert {("none", "rbf"), ("ramps", "rbf"), ("ramps", "laplacian"), ("rules", None)} <= tried


def test_damage_to_any_array_of_a_basis_is_refused(blended):
    with zipfile.ZipFile(io.BytesIO(as_bytes(Artifact(blended.card, blended.pipeline)))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    arrays = dict(np.load(io.BytesIO(members["arrays.npz"])))

    def repacked(changed):
        npz, file = io.BytesIO(), io.BytesIO()
        np.savez(npz, **changed)
        manifest = json.loads(members["manifest.json"])
        manifest["sha256"]["arrays.npz"] = sha256(npz.getvalue()).hexdigest()
        new = {"arrays.npz": npz.getvalue(), "manifest.json": json.dumps(manifest)}
        with zipfile.ZipFile(file, "w") as archive:
            for name, data in (members | new).items():
                archive.writestr(name, data)
        return file

    assert read_artifact(repacked(arrays)).card == blended.card
    names = [name for name in arrays if "basis." in name]
    assert len(names) >= 6 * sum(member.basis != "none" for member in blended.card.blend) > 0
    for name in names:
        array = arrays[name]
        faults = [array[None], np.full(array.shape, np.nan)]
        faults += [array + 10**6] if array.dtype.kind == "i" else []
        for damaged in faults:
            with pytest.raises(ArtifactError):
                read_artifact(repacked(arrays | {name: damaged}))


def test_the_named_terms_give_the_models_own_answers_in_the_users_units():
    rng = np.random.default_rng(0)
    age, job = rng.integers(18, 80, 400).astype(float), rng.choice(["chef", "nurse", "pilot"], 400)
    age[::9] = np.nan
    y = ((age > 50) ^ (job == "chef")) | np.isnan(age)
    cells = [None if np.isnan(value) else value for value in age]
    model = train_model(columns(age=cells, job=job, y=y), basis="rules", tune=False, test_size=0.2)
    values, filled = parameters_of(model), np.where(np.isnan(age), np.nanmedian(age), age)

    def factor(text):
        if ramp := re.fullmatch(r"ramp\(age, (.+), (.+)\)", text):
            start, end = map(float, ramp.groups())
            return np.clip((filled - start) / (end - start), 0, 1)
        if negated := re.fullmatch(r"not\((.+)\)", text):
            return 1 - factor(negated[1])
        return np.isnan(age) if text == "age=(missing)" else job == text.removeprefix("job=")

    terms = [np.prod([factor(x) for x in name.split(" * ")], axis=0) for name in values.columns]
    by_hand = np.array(values.original["coef"]) @ terms + values.original["intercept"]
    served = model.predict(list(zip(cells, job.tolist(), strict=True)), decision=True).decision
    np.testing.assert_allclose(by_hand[0], served, atol=1e-8)
    assert max(name.count("*") for name in values.columns) >= 2


def test_no_term_joins_more_than_three_columns(blended):
    rules = next(m for m in blended.pipeline.members if m.classifier.n_features > 100).basis.terms
    joined = [{*rules.columns[term[term < len(rules.columns)]]} for term in rules.terms.T]
    assert max(map(len, joined)) == 3


def test_support_vectors_are_the_named_ramps_of_the_users_rows():
    size = np.exp(np.random.default_rng(0).normal(size=100)).round(4)
    model = train_model(columns(size=size, y=size > 1), basis="ramps", tune=False, test_size=0.2)
    values = parameters_of(model)
    ends = [re.fullmatch(r"ramp\(size, (.+), (.+)\)", name).groups() for name in values.columns]
    start, end = np.array(ends, float).T
    by_hand = np.clip((size[values.scaled["support"], None] - start) / (end - start), 0, 1)
    np.testing.assert_allclose(values.original["support_vectors"], by_hand, atol=1e-8)


@pytest.mark.parametrize(
    ("options", "tried"),
    [
        ({"algorithm": "softmax", "tune": True}, {("none", None), ("rules", None)}),
        ({"basis": "none"}, {("none", None), ("none", "rbf")}),
        ({"scaling": "minmax"}, {("none", None), ("rules", None), ("none", "rbf")}),
        ({"params": {"kernel": "rbf"}}, {("none", "rbf"), ("ramps", "rbf")}),
        ({"scaling": "standard"}, {("none", None), ("rules", None), ("none", "rbf")}),
        ({"params": {"kernel": "linear"}}, {("none", "linear")}),
    ],
)
def test_the_search_keeps_to_what_was_given(options, tried):
    table = columns(a=np.arange(40) / 7, y=[0] * 20 + [1] * 20)
    card = train_model(table, test_size=0.25, **options).card
    assert {(entry.basis, entry.params.get("kernel")) for entry in card.leaderboard} == tried
    assert card.scaling == options.get("scaling", "standard")
    assert not card.blend or "scaling" in options


def test_a_basis_of_the_other_algorithm_is_refused():
    with pytest.raises(InvalidInputError, match="basis=ramps is not for algorithm=softmax"):
        train_model(columns(a=[1.5, 2.5], y=[0, 1]), algorithm="softmax", basis="ramps")


def test_plain_softmax_wins_a_tie():
    card = trained(blobs((200, 200), distance=1.5), test_size=0.2, **AUTO).card
    assert (card.algorithm, card.basis, card.blend) == ("softmax", "none", [])


def test_the_same_seed_gives_the_same_file_wherever_the_tasks_run():
    def elsewhere(samples, tasks, progress):
        for task in reversed(tasks):
            yield pickle.loads(pickle.dumps(run_task(samples, pickle.loads(pickle.dumps(task)))))

    goal = goal_for(rings(), **AUTO)
    assert as_bytes(train(rings(), goal, None, elsewhere)) == as_bytes(train(rings(), goal))


def test_calibration_and_encoding_take_their_folds_from_the_splitter():
    samples, asked = with_many_values(300, 1200, lambda codes, _: codes % 2), []

    def splitter(rows, y, seed):
        asked.append(rows)
        return RANDOM(rows, y, seed + 1)

    part = samples.take(np.arange(200, 1200))
    for recipe in Configuration(PARAMS["svm"]()), Configuration(PARAMS["softmax"](), basis="rules"):
        usual, other = (fit_pipeline(part, recipe, Progress(), s) for s in (RANDOM, splitter))
        assert not np.array_equal(usual.classify(part.raw)[1], other.classify(part.raw)[1])
        assert asked.pop().tolist() == list(range(200, 1200))


@pytest.mark.parametrize("counts", [(1, 1), (2, 2), (20, 2, 1)])
def test_the_smallest_tables_and_a_constant_column_can_be_searched(counts):
    samples = blobs(counts, distance=9)
    samples.raw[:, 1] = 3
    probabilities = trained(samples, **AUTO).pipeline.classify(samples.raw)[1]
    np.testing.assert_allclose(probabilities.sum(axis=1), np.ones(sum(counts)))


@pytest.mark.parametrize("stretch", [1, 1000])
def test_the_laplacian_kernel_reaches_the_optimum_of_svc_on_the_same_matrix(stretch):
    samples = rings()
    X = samples.raw * [1, 1, stretch]
    kernel = np.exp(-0.7 * np.linalg.norm(X[:, None] - X, axis=2))
    params = SVMParams(kernel="laplacian", gamma=0.7, tol=1e-8, probability=False)
    model, peer = fit_svm(X, samples.y, 2, params), SVC(kernel="precomputed", tol=1e-8)
    expected = peer.fit(kernel, samples.y).decision_function(kernel)
    np.testing.assert_allclose(model.decision(X), expected, atol=1e-5)
    alone = [model.decision(row[None])[0] for row in X]
    np.testing.assert_allclose(alone, model.decision(X), rtol=0, atol=1e-9)
