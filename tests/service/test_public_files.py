"""Public files, as people keep them, given only the target."""

import pytest

from tests.harness import ok, refusal

# The better of scikit-learn's LogisticRegression and SVC, cross-validated on a cleaned file.
# The wines have many copies, which that validation keeps in one fold, as ours must.
REFERENCE = [
    ("tables/penguins.csv", "species", 344, 0.991),
    ("tables/Telco-Customer-Churn.csv", "Churn", 7043, 0.804),
    ("tables/winequality-red.csv", "quality", 1599, 0.601),
    ("tables/vinos_decimal_comma.csv", "Clase", 178, 0.978),
    ("tables/ecoli.data", "last", 336, 0.872),
    ("arff/credit-g.arff", "class", 1000, 0.764),
    ("arff/hypothyroid.arff", "Class", 3772, 0.957),
]


def about(version, code):
    return " ".join(w["message"] for w in version["warnings"] if w["code"] == code)


@pytest.mark.parametrize(("path", "target", "rows", "accuracy"), REFERENCE)
def test_auto_matches_scikit_learn_on_a_cleaned_file(
    server, shared_data, path, target, rows, accuracy
):
    # More time than the search needs, so that the clock does not decide what it finds.
    version = server.train_on(shared_data / path, target=target, tune_seconds=600, wait=60)
    assert (version["rows"], version["live"]) == (rows, True)
    assert version["metrics"]["accuracy"] >= accuracy - 0.02
    assert ("copies" in version["held_out_by"]) == ("winequality" in path)
    assert bool(about(version, "repeated_rows")) == ("winequality" in path)
    assert bool(about(version, "small_classes")) == ("ecoli" in path or "hypothyroid" in path)
    assert not about(version, "possible_leak")


@pytest.mark.parametrize(
    ("path", "target", "rows", "features", "ignored"),
    [
        ("iris/seaborn_iris.csv", "species", 150, 4, 0),
        ("iris/iris.data", "last", 150, 4, 0),
        ("iris/kaggle_Iris.csv", "Species", 150, 4, 1),
        ("iris/r_write_table_iris.csv", "Species", 150, 5, 2),
        ("iris/tf_iris_training.csv", "last", 120, 4, 0),
        ("iris/iris.arff", "class", 150, 4, 0),
        ("iris/iris.scale", "label", 150, 4, 0),
        ("excel/Raisin_Dataset.xlsx", "Class", 900, 7, 0),
    ],
)
def test_small_files_train_and_score_themselves(
    server, shared_data, path, target, rows, features, ignored
):
    file = shared_data / path
    version = server.train_on(file, target=target, name=file.name, algorithm="softmax")
    assert (version["rows"], len(version["features"]), len(version["ignored"])) == (
        rows,
        features,
        ignored,
    )
    assert ("Av.Sepal.Length" in about(version, "possible_leak")) == ("r_write" in path)
    assert ok(server.upload(f"/models/{file.name}/evaluate", file))["metrics"]["accuracy"] > 0.85


def test_titanic_loses_the_column_that_gives_it_away(server, shared_data):
    version = server.train_on(shared_data / "tables/titanic_seaborn.csv", target="survived")
    assert "keep=alive" in about(version, "possible_leak")
    assert 0.823 - 0.02 <= version["metrics"]["accuracy"] < 0.9


def test_kaggles_titanic_trains_as_downloaded_and_returns_its_key(server, shared_data):
    file = shared_data / "tables/titanic_kaggle.csv"
    version = server.train_on(file, target="Survived")
    features = [feature["name"] for feature in version["features"]]
    assert features == ["Pclass", "Sex", "Age", "SibSp", "Parch", "Fare", "Embarked"]
    assert version["metrics"]["accuracy"] > 0.78
    reply = ok(server.upload("/predict", file, model=version["name"]))
    assert reply["ids"] == [{"PassengerId": str(n)} for n in range(1, 892)]
    assert len(reply["predictions"]) == 891


def test_a_ragged_file_is_refused_at_its_first_short_line(server, shared_data):
    reply = server.upload("/train", shared_data / "tables/svmguide3_ragged.txt", target="first")
    assert "line 182" in refusal(reply)


@pytest.mark.parametrize(
    ("train", "test", "target", "accuracy"),
    [
        ("libsvm/svmguide1", "libsvm/svmguide1.t", "label", 0.96),
        ("tables/adult.data", "tables/adult.test", "last", 0.85),
    ],
)
def test_defaults_do_well_on_the_test_file(server, shared_data, train, test, target, accuracy):
    name = server.train_on(shared_data / train, target=target)["name"]
    evaluation = ok(server.upload(f"/models/{name}/evaluate", shared_data / test))
    assert evaluation["metrics"]["accuracy"] >= accuracy


@pytest.mark.parametrize("algorithm", ["softmax", "svm"])
def test_balanced_weights_find_most_churners(server, shared_data, algorithm):
    file = shared_data / "tables/Telco-Customer-Churn.csv"
    fields = {"algorithm": algorithm, "class_weight": "balanced", "name": f"telco-{algorithm}"}
    metrics = server.train_on(file, target="Churn", **fields)["metrics"]
    assert metrics["per_class"]["Yes"]["recall"] > 0.7
    assert metrics["roc_auc"] > 0.8
