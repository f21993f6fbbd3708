"""Sparse rows give the models that dense ones do, and stay sparse."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from separatrix import SoftmaxClassifier, SVMClassifier, train_model
from separatrix.models.artifact import Predictor
from separatrix.models.artifact.inspection import parameters_of
from separatrix.models.errors import InvalidInputError, ModelError, TooLargeError
from separatrix.models.softmax.fit import fit_softmax
from separatrix.models.softmax.merging import Merger
from separatrix.models.softmax.params import SoftmaxParams
from separatrix.models.sparse_matrix import Sparse, hstack, vstack
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.read import read_table
from tests.samples import columns
from tests.sweeps import sampled


def drawn(rows, width, density, n_classes=2, seed=0):
    """A few columns are filled in most rows, and the first row is empty."""
    rng = np.random.default_rng(seed)
    chances = np.where(np.arange(width) < 3, 0.7, density)
    X = ((rng.random((rows, width)) < chances) * (0.5 + rng.random((rows, width)))).round(3)
    X[0] = 0
    scores = (X - X.mean(axis=0)) @ rng.normal(size=(width, n_classes))
    return X, (scores + 0.3 * rng.gumbel(size=scores.shape)).argmax(axis=1)


@pytest.mark.parametrize("seed", range(5))
def test_every_operation_agrees_with_a_dense_matrix(seed):
    rng = np.random.default_rng(seed)
    X, lead = drawn(30, 40, 0.1, seed=seed)[0], seed
    matrix = hstack(X[:, :lead], [Sparse.of_array(X[:, lead:20]), Sparse.of_array(X[:, 20:])])
    rows, by_column, by_row = rng.integers(30, size=9), rng.random((40, 3)), rng.random((30, 2))
    for ours, expected in [
        (matrix.compressed().toarray(), X),
        (
            vstack([matrix[rows], matrix[5:11], matrix[::7]]).toarray(),
            [*X[rows], *X[5:11], *X[::7]],
        ),
        (matrix @ by_column, X @ by_column),
        (matrix[:1] @ by_column, X[:1] @ by_column),
        (matrix @ by_column[:, 0], X @ by_column[:, 0]),
        (matrix.column_sums(by_row), X.T @ by_row),
        (matrix.inner_products(matrix[rows]), X @ X[rows].T),
        (matrix.squared_norms(), (X**2).sum(axis=1)),
    ]:
        np.testing.assert_allclose(ours, expected, atol=1e-12)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("width", "solver"), [(20, "auto"), (600, "auto"), (600, "gd")])
@pytest.mark.parametrize("tol", [1e-6, 1e-10])
def test_softmax_is_the_same_on_sparse_and_dense_rows(width, solver, n_classes, tol):
    X, y = drawn(300, width, 0.02, n_classes)
    weights = 1 + np.arange(300) % 3
    settings = {"C": 3, "tol": tol, "solver": solver} | ({"tol": 0.1} if solver == "gd" else {})
    dense, thin = (
        SoftmaxClassifier(**settings).fit(x, y, weights) for x in (X, sparse.csr_array(X))
    )
    expected = dense.predict_proba(X)
    for rows in X, sparse.csc_matrix(X):
        np.testing.assert_allclose(thin.predict_proba(rows), expected, atol=5 * tol**0.5)


def test_columns_that_one_row_has_are_merged_and_get_their_own_coefficients():
    n_classes = 4
    X, y = drawn(100, 1500, 0.008, n_classes)
    X[:, ::2] *= -1
    thin, params = hstack(X[:, :2], [Sparse.of_array(X[:, 2:])]), SoftmaxParams(tol=1e-10)
    assert Merger.of(thin).rows(thin).width < 500
    cold = fit_softmax(thin, y, n_classes, params)
    warm = fit_softmax(thin, y, n_classes, params, start=cold)
    assert warm.loss_curve[0] == pytest.approx(cold.loss_curve[-1])
    np.testing.assert_allclose(cold.coef, fit_softmax(X, y, n_classes, params).coef, atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("C", [1e-4, 1, 1e3])
def test_sparse_softmax_reaches_the_dense_optimum_with_rows_of_no_weight(n_classes, C):
    X, y = drawn(300, 600, 0.02, n_classes)
    X[:, 1], X[:, 9] = X[:, 0], 0
    weights = np.where(y == 4, 0.0, np.arange(300) % 3)
    thin = hstack(X[:, :3], [Sparse.of_array(X[:, 3:])])
    exact = fit_softmax(X, y, n_classes, SoftmaxParams(C=C, tol=1e-10), weights)
    fitted = fit_softmax(thin, y, n_classes, SoftmaxParams(C=C), weights)
    assert fitted.converged
    assert fitted.loss_curve[-1] == pytest.approx(exact.loss_curve[-1], abs=1e-6)


def test_sparse_softmax_with_no_penalty_separates_what_can_be_separated():
    X, y = drawn(200, 600, 0.03, 3)
    model = SoftmaxClassifier(C=np.inf).fit(sparse.csr_array(X), y)
    assert model.predict_proba(X)[np.arange(200), y].min() > 0.999


def test_a_column_far_from_zero_does_not_trouble_sparse_softmax():
    X, y = drawn(300, 600, 0.02)
    X[:, 5], X[:, 6] = 1e6 + X[:, 0], 7
    dense, thin = (SoftmaxClassifier().fit(x, y) for x in (X, sparse.csr_array(X)))
    np.testing.assert_allclose(thin.predict_proba(X), dense.predict_proba(X), atol=5e-3)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "sigmoid", "laplacian"])
@pytest.mark.parametrize(
    ("rows", "width", "n_classes"), [(900, 500, 2), (200, 500, 8), (200, 12, 3)]
)
def test_the_svm_is_the_same_on_sparse_and_dense_rows(kernel, rows, width, n_classes):
    X, y = drawn(rows, width, 0.02, n_classes)
    gamma = 0.01 if kernel == "sigmoid" else "scale"
    settings = {"kernel": kernel, "gamma": gamma, "tol": 1e-6, "probability": False}
    dense, thin = (
        SVMClassifier(**settings, decision_function_shape="ovo").fit(x, y)
        for x in (X, sparse.csr_array(X))
    )
    assert sparse.issparse(thin.support_vectors_)
    expected, thin = dense.decision_function(X), pickle.loads(pickle.dumps(thin))
    for model in dense, thin:
        for given in X, sparse.coo_array(X):
            np.testing.assert_allclose(model.decision_function(given), expected, atol=1e-4)


def test_a_linear_svm_of_many_classes_needs_no_weight_vector_for_each_pair():
    X, y = drawn(120, 60, 0.1, 8)
    wide = sparse.hstack([sparse.csr_array(X), sparse.csr_array((120, 100_000))], format="csr")
    narrow, thin = (SVMClassifier(kernel="linear", tol=1e-6).fit(x, y) for x in (X, wide))
    np.testing.assert_allclose(thin.predict_proba(wide), narrow.predict_proba(X), atol=1e-3)
    assert "coef" not in vars(thin.model_)


@pytest.mark.parametrize("estimator", [SoftmaxClassifier(), SVMClassifier(kernel="linear")])
def test_an_estimator_follows_a_vectorizer(estimator):
    texts, y = ["good film", "good plot", "bad film", "bad plot"] * 5, [1, 1, 0, 0] * 5
    model = make_pipeline(TfidfVectorizer(), estimator).fit(texts, y)
    assert model.predict(["so good", "so bad"]).tolist() == [1, 0]


@pytest.mark.parametrize("kind", [SoftmaxClassifier, SVMClassifier])
def test_a_weight_for_an_absent_class_is_refused_only_if_a_class_has_none(kind):
    X, y = drawn(60, 5, 0.5)
    given, complete = (kind(class_weight={0: 1, 1: 3} | more).fit(X, y) for more in ({7: 2}, {}))
    np.testing.assert_array_equal(given.predict_proba(X), complete.predict_proba(X))
    with pytest.raises(ModelError, match="unknown class '7'"):
        kind(class_weight={0: 1, 7: 2}).fit(X, y)


@pytest.mark.parametrize("kind", [SoftmaxClassifier, SVMClassifier])
@pytest.mark.parametrize("by_rows", [False, True])
def test_a_class_of_zero_weight_is_kept_and_never_predicted(kind, by_rows):
    X, y = drawn(150, 5, 0.5, 3)
    fit = {"sample_weight": 1.0 * (y != 1)} if by_rows else {}
    settings = {} if by_rows else {"class_weight": {1: 0}}
    model = kind(**settings).fit(X, y, **fit)
    assert model.classes_.tolist() == [0, 1, 2]
    assert set(model.predict(X)) == {0, 2}
    assert model.predict_proba(X)[:, 1].max() < 1e-6
    assert (model.decision_function(X).argmax(axis=1) == model.predict(X)).all()
    if kind is SoftmaxClassifier:
        peer = LogisticRegression(**settings, tol=1e-9, max_iter=10_000).fit(X, y, **fit)
        np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=2e-3)


WIDE, LABELS = drawn(200, 1100, 0.01, 3)
WIDE[1, -1] = 1
NAMES = [f"x{index}" for index in range(1, 1101)]


def libsvm(X, y):
    rows = (" ".join(f"{i + 1}:{x[i]}" for i in np.flatnonzero(x)) for x in X)
    return "".join(f"{label} {row}\n" for label, row in zip(y, rows, strict=True)).encode()


def sparse_arff(X, y):
    head = "".join(f"@attribute {name} numeric\n" for name in NAMES)
    rows = ("".join(f"{i} {x[i]}, " for i in np.flatnonzero(x)) for x in X)
    data = "".join(f"{{{row}1100 {label}}}\n" for label, row in zip(y, rows, strict=True))
    return f"@relation r\n{head}@attribute label {{0,1,2}}\n@data\n{data}".encode()


def dense_csv(X, y):
    return columns(**dict(zip(NAMES, X.T, strict=True)), label=y)


@pytest.fixture(scope="module")
def wide():
    return train_model(libsvm(WIDE, LABELS), algorithm="softmax", params={"tol": 1e-10})


@pytest.mark.parametrize("form", sampled(sparse_arff, dense_csv))
def test_a_wide_table_gives_one_model_in_any_format(wide, form):
    other = train_model(form(WIDE, LABELS), algorithm="softmax", params={"tol": 1e-10})
    expected = wide.predict(libsvm(WIDE, LABELS)).probabilities
    for model in wide, other:
        for given in libsvm(WIDE, LABELS), form(WIDE, LABELS):
            np.testing.assert_allclose(model.predict(given).probabilities, expected, atol=1e-4)


def test_a_wide_table_has_a_small_description_and_takes_rows_in_any_form(wide, tmp_path):
    (feature,) = wide.card.features
    assert (feature.name, feature.kind, feature.columns) == ("x1..x1100", "sparse", 1100)
    assert len(wide.card.model_dump_json()) < 10_000
    wide.save(tmp_path / "wide.zip")
    loaded, expected = Predictor.load(tmp_path / "wide.zip"), wide.predict(libsvm(WIDE, LABELS))
    by_name = [{NAMES[i]: x[i] for i in np.flatnonzero(x)} for x in WIDE[:5]]
    for rows in WIDE[:5], WIDE[:5].tolist(), by_name, libsvm(WIDE[:5], LABELS[:5]):
        np.testing.assert_allclose(loaded.predict(rows).probabilities, expected.probabilities[:5])
    values = parameters_of(loaded)
    by_hand = WIDE @ np.transpose(values.original["coef"]) + values.original["intercept"]
    np.testing.assert_allclose(by_hand, loaded.predict(WIDE, decision=True).decision, atol=1e-9)
    assert values.columns == NAMES
    with pytest.raises(InvalidInputError, match="expected 1100 values"):
        loaded.predict([[1.0]])
    with pytest.raises(InvalidInputError, match="must be finite numbers"):
        loaded.predict([{"x3": "high"}])
    assert "only X3 and none of" in loaded.predict([{"X3": 1}]).warnings[0].message


def test_flags_of_a_wide_arff_file_are_sparse_numbers():
    content = sparse_arff((WIDE > 0).astype(int), LABELS).replace(b"numeric", b"{0, 1}")
    assert [f.columns for f in train_model(content, algorithm="softmax").card.features] == [1100]


def test_a_sparse_svm_is_stored_sparse(tmp_path):
    model = train_model(libsvm(WIDE, LABELS), algorithm="svm", test_size=0.2, ignore="x2")
    model.save(file := tmp_path / "svm.zip")
    assert file.stat().st_size < WIDE.nbytes / 10
    assert [column.name for column in model.card.ignored] == ["x2"]
    rows = libsvm(WIDE, LABELS)
    loaded = Predictor.load(file).predict(rows)
    np.testing.assert_allclose(loaded.probabilities, model.predict(rows).probabilities, atol=1e-12)


def test_limits_count_the_values_that_a_sparse_file_holds():
    content = b"1 1:2 4000000000:1\n0 7:1\n"
    table = read_table(content, limits=Limits(max_cells=3))
    assert [column.name for column in table.columns] == ["x1", "x7", "x4000000000", "label"]
    with pytest.raises(TooLargeError, match="max_cells"):
        read_table(content, limits=Limits(max_cells=2))
    with pytest.raises(TooLargeError, match="max_rows"):
        read_table(content, limits=Limits(max_rows=1))
    with pytest.raises(TooLargeError, match="max_columns"):
        read_table(libsvm(WIDE, LABELS), limits=Limits(max_columns=2))
    with pytest.raises(TooLargeError, match="line 1 has an index past"):
        read_table(b"1 99999999999:1\n")


def test_many_indicators_stay_sparse_and_give_the_dense_model():
    rng = np.random.default_rng(0)
    codes = rng.integers(200, size=(3, 2400))
    y = (codes[0] % 2 + codes[1] % 3 + rng.normal(size=2400) > 1.5).astype(int)
    cells = {f"c{i}": [f"v{code}" for code in own] for i, own in enumerate(codes)}
    model = train_model(columns(**cells, y=y), algorithm="softmax", test_size=0.2)
    raw = model.rows.encode_columns(cells, "instances").raw
    assert model.pipeline.transform(raw).size == codes.size
    X = model.pipeline.preprocessor.transform(raw)
    expected = SoftmaxClassifier().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.pipeline.classify(raw)[1], expected, atol=2e-3)
