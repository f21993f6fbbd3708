"""Which models export: real tables, those of earlier releases, and the remedies for the rest."""

import csv
from pathlib import Path

import pytest

from separatrix.models.artifact import Artifact, Predictor
from separatrix.models.errors import InvalidInputError
from separatrix.models.export import to_onnx, to_sql
from separatrix.models.training.model import train_model
from tests.export.generated import DEBT, INCOME, customers, moments, new_customers, trained
from tests.export.scoring import ENGINES, assert_agrees, onnx_score, opened, predicted

FIXTURES = Path(__file__).parents[1] / "fixtures"
CHANNELS = ["Email", "Chat", "Phone", "Post"]
COLUMNS = {
    "when": [str(each) for each in moments(60)],
    "note": [f"the parcel {n} came {['late again', 'on time'][n % 2]} to us" for n in range(60)],
    "via": [
        ", ".join(c for i, c in enumerate(CHANNELS) if (n % 15 + 1) >> i & 1) for n in range(60)
    ],
}


@pytest.mark.parametrize(
    ("export", "column", "options", "cause", "option"),
    [
        (to_sql, None, {"algorithm": "svm"}, "SQL cannot express the rbf kernel", "algorithm"),
        (to_sql, "note", {"text": ["note"]}, "SQL cannot express the text in note", "ignore"),
        (to_sql, "via", {}, "SQL cannot express the list of choices in via", "categorical"),
        (to_onnx, "when", {"dates": ["when"]}, "ONNX cannot express the date in when", "ignore"),
    ],
)
def test_a_refusal_names_an_option_that_gives_an_exportable_model(
    export, column, options, cause, option
):
    columns = {"x": [n % 7 for n in range(60)], "y": [n % 3 // 2 for n in range(60)]}
    columns |= {column: COLUMNS[column]} if column else {}
    with pytest.raises(InvalidInputError, match=f"^{cause}; set {option}=") as refusal:
        export(trained(columns, **options))
    (remedy,) = refusal.value.remedies
    assert export(trained(columns, **{remedy.option: remedy.value}))


@pytest.mark.parametrize("algorithm", ["svm", "auto"])
def test_a_texts_remedy_rules_out_a_kernel_too(algorithm):
    columns = {"x": [n % 7 for n in range(60)], "note": COLUMNS["note"], "y": [0, 1, 1] * 20}
    model = trained(columns, algorithm="svm" if algorithm == "svm" else "softmax", text=["note"])
    # A softmax may win one search, and a kernel the next.
    origin = model.origin.model_copy(update={"algorithm": algorithm})
    card = model.card.model_copy(update={"origin": origin})
    with pytest.raises(InvalidInputError, match="set ignore=note and algorithm=softmax to train"):
        to_sql(Predictor(Artifact(card, model.pipeline)))


@pytest.mark.exhaustive
def test_a_model_with_weights_and_constraints():
    columns = customers(600) | {"w": [1 + row % 3 for row in range(600)]}
    options = {"weight": "w", "increasing": [DEBT], "decreasing": [INCOME], "positive": "y'es"}
    model = trained(columns, basis="rules", missing_values=["-999"], **options)
    columns = new_customers()
    assert_agrees(onnx_score(model, columns), predicted(model, columns))
    with opened("sqlite") as database:
        assert_agrees(database.score(model, columns), predicted(model, columns))


def rows_for(model):
    def cells(feature):
        if feature.kind == "category":
            return [*(feature.categories * 3)[:3], "never seen", None]
        if feature.kind == "date":
            return ["2023-01-05", "2021-07-31 18:00:00", "2022-12-24", "2024-02-29", None]
        return [feature.min, feature.median, feature.max, 2 * feature.max + 1, None]

    return {feature.name: cells(feature) for feature in model.card.features}


@pytest.mark.exhaustive
@pytest.mark.parametrize("stored", ["format-1", "format-2"])
def test_models_of_earlier_formats(stored):
    in_sql = in_onnx = 0
    for path in sorted((FIXTURES / stored / "blobs").glob("*.zip")):
        model = Predictor.load(path)
        kinds = {feature.kind for feature in model.card.features}
        if kinds - {"number", "duration", "category", "date"}:
            continue
        columns = rows_for(model)
        if "date" not in kinds:
            in_onnx += 1
            assert_agrees(onnx_score(model, columns), predicted(model, columns), 1e-5)
        if model.card.algorithm == "softmax" and not model.card.blend:
            in_sql += 1
            with opened("sqlite") as database:
                assert_agrees(database.score(model, columns), predicted(model, columns))
    assert min(in_sql, in_onnx) > 0


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("Telco-Customer-Churn.csv", {"target": "Churn", "min_recall": 0.7}),
        ("adult.data", {"target": "last"}),
    ],
)
def test_public_tables_from_the_text_of_their_files(shared_data, postgres, file, options):
    path = shared_data / "tables" / file
    model = train_model(path, algorithm="softmax", basis="rules", test_size=0.2, **options)
    with path.open(newline="") as lines:
        rows = list(filter(None, csv.reader(lines)))[-1500:]
    columns = dict(zip(model.columns, map(list, zip(*rows, strict=True)), strict=True))
    whole = model.predict(path)
    expected = whole.labels[-1500:], whole.probabilities[-1500:]
    for dialect in ENGINES:
        with opened(dialect, postgres) as database:
            labels, probabilities = database.score(model, columns)
        assert labels == expected[0]
        assert abs(probabilities - expected[1]).max() < 1e-9
    for feature in model.card.features:
        if feature.is_quantity:
            columns[feature.name] = [cell.strip() or None for cell in columns[feature.name]]
    labels, probabilities = onnx_score(model, columns)
    assert labels == expected[0]
    assert abs(probabilities - expected[1]).max() < 1e-5
