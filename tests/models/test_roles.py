"""What each column is taken for, and how options and earlier versions overrule that."""

import io

import numpy as np
import pandas as pd
import pytest

from separatrix import train_model
from separatrix.models.artifact.card import Card
from separatrix.models.columns.roles import assign_roles
from separatrix.models.columns.survey import ColumnSummary, survey
from separatrix.models.errors import InvalidInputError, TooLargeError
from separatrix.models.recipe import Recipe
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.read import read_table
from separatrix.models.training.data import prepare
from tests.samples import columns

N = 120
RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=N).round(3).tolist()
Y = RNG.choice(["no", "yes"], N).tolist()
SCATTERED = (10_000 + RNG.choice(80_000, N, replace=False)).tolist()
WITH_HOLES = np.sort(RNG.choice(160, N, replace=False)).tolist()
PRICES = [round(n / 97, 2) for n in SCATTERED]


def cycle(*values):
    return [values[row % len(values)] for row in range(N)]


def repeating(values, rows=3):
    return [*values[:-rows], *values[:rows]]


def replacing(values, every, *words):
    others = cycle(*words)
    return [others[row // every] if row % every == 1 else v for row, v in enumerate(values)]


def file_of(**values):
    return columns(noise=NOISE, **values, y=Y)


def prepared(file, previous=None, limits=None, **options):
    table = read_table(file)
    summaries = survey(table)
    roles = assign_roles(table, summaries, Recipe(**{"target": "y"} | options), previous)
    return prepare(table, summaries, roles, limits or Limits())


def types(data):
    return {f.name: f.type for f in data.samples.features if f.name != "noise"}


def said(data, code):
    return " ".join(warning.message for warning in data.warnings if warning.code == code)


ZIPS = cycle(22337, 90210, 31163, 60614, 10027, 73301)
REFERENCES = [f"KX {n}" if n % 4 == 0 else n for n in SCATTERED]
CABINS = [f"C{row // 5 % 20}" if row % 5 == 0 else "" for row in range(N)]
FEW_WORDS = replacing(PRICES, 40, "unknown", "ask")
MANY_WORDS = replacing(PRICES, 5, "unknown")
KEYS = {
    "customer_id": repeating([5000 + 7 * row for row in range(N)], 1),
    "CUSTID": repeating(SCATTERED, 20),
    "LoanNr_ChkDgt": repeating([n * 10_007 for n in SCATTERED]),
    "phone number": repeating([5_550_000_000 + n for n in SCATTERED]),
    "CLIENTNUM": SCATTERED,
    "SK_ID_CURR": SCATTERED,
    "Kundennummer": SCATTERED,
    "caseid": SCATTERED,
    "ticket_no": [n - 10_000 for n in SCATTERED],
    "visa": [4 * 10**15 + n for n in SCATTERED],
    "Order #": SCATTERED,
    "userId": replacing(SCATTERED, 10, ""),
    "booking": REFERENCES,
    "voucher": [f"C{n}" if row % 20 == 0 else n for row, n in enumerate(SCATTERED)],
    "card": [4 * 10**18 + row for row in range(N)],
    "tweet_id": [15 * 10**17 + row for row in range(N)],
    "pass": replacing(SCATTERED, 30, "A/5 21171", "STON/O2. 3101", "LINE", "PC 17599"),
    "num_client": range(N),
    "obs": WITH_HOLES,
    "case": repeating(RNG.permutation(N).tolist(), 2),
    "Unnamed: 0": [*range(40), *range(40), *range(40)],
    "Unnamed: 0.1": WITH_HOLES,
    "level_0": [*range(60), *range(60)],
    "...1": [2 * row for row in range(N)],
}
CODES = {
    "zip_code": ZIPS,
    "Postal Code": ZIPS,
    "ZIP": cycle("02134", "90210", "10027"),
    "NAICS": cycle(451120, 722410, 621210, 0),
    "icd9": cycle("250.01", "428.0", "401.9", "008.45"),
    "diag_1": replacing(cycle(*PRICES[:30]), 20, "V45", "E849"),
    "finding": replacing(cycle(*PRICES[:30]), 20, "V45", "E849"),
    "store_id": cycle(3, 14, 15, 92),
    "area code": cycle(408, 415, 510),
    "response code": cycle(200, 404, 500),
    "slot": cycle("09:00", "18:00"),
    "shift": cycle("6:00 AM", "2:00 PM", "10:00 PM"),
}
QUANTITIES = {
    "number_project": cycle(2, 3, 4, 5, 6),
    "NumOfProducts": cycle(1, 2, 3, 4),
    "number of children": cycle(0, 1, 2, 3, ""),
    "lines of code": SCATTERED,
    "age_at_diagnosis": cycle(*range(40, 70)),
    "followers_num": np.exp(9 + 2 * np.array(NOISE)).astype(int).tolist(),
    "zip_population": ZIPS,
    "price": SCATTERED,
    "x": SCATTERED,
    "dose": [5 * row for row in range(N)],
    "created": [1_700_000_000 + row for row in range(N)],
    "seen": [1_700_000_000 * 10**9 + n for n in SCATTERED],
    "kg": [f"{n}e20" for n in SCATTERED],
    "year": range(1900, 1900 + N),
    "built": range(1900, 1900 + N),
    "Index": cycle(0, 3, 1, 5, 2, 4),
    "hour": cycle(*range(24)),
    "diagnosis": cycle(0, 1),
}


@pytest.mark.parametrize("name", KEYS)
def test_an_identifier_is_returned_and_is_no_feature(name):
    data = prepared(file_of(**{name: KEYS[name]}))
    assert (types(data), data.origin.id_columns) == ({}, [name])
    assert "identifier" in data.ignored[0].reason


@pytest.mark.parametrize("name", CODES)
def test_a_code_is_a_category_with_a_reason(name):
    feature = prepared(file_of(**{name: CODES[name]})).samples.features[1]
    assert (feature.type, len(feature.categories)) == ("category", len(set(CODES[name])))
    assert feature.reason


@pytest.mark.parametrize("name", QUANTITIES)
def test_a_quantity_stays_a_number_without_remark(name):
    data = prepared(file_of(**{name: QUANTITIES[name]}))
    assert (types(data), data.warnings) == ({name: "number"}, [])
    assert data.samples.features[1].reason is None


def test_a_quantity_padded_with_zeros_is_a_number_unless_it_has_few_values():
    weights = [n % 300 for n in SCATTERED]
    months = cycle(*(f"{n:02}" for n in range(1, 13)))
    data = prepared(file_of(weight=[f"{n:03}" for n in weights], month=months))
    assert types(data) == {"weight": "number", "month": "category"}
    assert data.samples.raw[:, 1].tolist() == weights


def test_a_reference_that_rows_share_is_no_key_beside_a_better_one():
    shared = repeating(REFERENCES, 25)
    assert prepared(file_of(ticket=shared)).origin.id_columns == ["ticket"]
    assert prepared(file_of(id=SCATTERED, ticket=shared)).origin.id_columns == ["id"]


def test_a_few_measurements_may_be_consecutive_by_chance():
    assert types(prepared(columns(rooms=[3, 1, 4, 2], y="abab"))) == {"rooms": "number"}


@pytest.mark.parametrize(
    "index",
    [WITH_HOLES, SCATTERED, cycle(*range(30)), [f"row {n}" for n in SCATTERED]],
    ids=["dropna", "sample", "concat", "labels"],
)
@pytest.mark.parametrize("writer", ["to_csv", "to_parquet", "to_excel"])
def test_the_index_of_pandas_is_no_feature(index, writer):
    frame, file = pd.DataFrame({"noise": NOISE, "y": Y}, index=index), io.BytesIO()
    getattr(frame, writer)(file)
    data = prepared(file.getvalue())
    assert (types(data), len(data.origin.id_columns)) == ({}, 1)


def test_digits_that_parquet_types_as_text_are_a_category():
    values = list(map(str, replacing(cycle(*range(10)), 40, "more")))
    frame = pd.DataFrame({"place": list(map(str, ZIPS)), "doors": values, "y": Y})
    assert types(prepared(frame.to_parquet())) == {"place": "category", "doors": "category"}


@pytest.mark.parametrize("name", ["Cabin", "cabin_number"])
def test_a_mostly_empty_and_partly_repeated_column_is_no_key(name):
    data = prepared(file_of(**{name: CABINS}))
    assert ([column.role for column in data.ignored], data.origin.id_columns) == (["sparse"], [])


def test_a_code_counts_as_one_cell_however_many_its_values():
    assert types(prepared(file_of(zip=ZIPS), limits=Limits(max_cells=3 * N))) == {"zip": "category"}
    with pytest.raises(TooLargeError, match="max_cells"):
        prepared(file_of(zip=ZIPS), limits=Limits(max_cells=3 * N - 1))


def test_a_code_can_be_the_target():
    data = prepared(file_of(industry_code=cycle(*SCATTERED[:30])), target="industry_code")
    assert data.samples.classes == sorted(SCATTERED[:30])


def test_a_few_words_among_numbers_are_refused_until_an_option_settles_it():
    file = file_of(cost=FEW_WORDS)
    with pytest.raises(InvalidInputError, match=r"line 3, column 'cost': 'unknown'.*numeric"):
        prepared(file)
    assert types(prepared(file, categorical="cost")) == {"cost": "category"}
    for option in ("keep", "numeric"):
        data = prepared(file, **{option: "cost"})
        assert np.flatnonzero(np.isnan(data.samples.raw[:, 1])).tolist() == [1, 41, 81]
        assert "became gaps: 'unknown', 'ask'" in said(data, "words_as_gaps")


def test_amounts_in_another_currency_are_not_taken_for_keys():
    with pytest.raises(InvalidInputError, match="'EUR 12' is text among numbers") as caught:
        prepared(file_of(paid=replacing(SCATTERED, 40, "EUR 12", "EUR 15")))
    assert [each.option for each in caught.value.remedies][:2] == ["numeric", "missing_values"]


def test_a_fifth_of_words_is_no_reason_to_refuse():
    file = file_of(cost=MANY_WORDS, rooms=replacing(cycle(*range(11)), 5, "studio"))
    data = prepared(file)
    assert (types(data), data.origin.id_columns) == ({"rooms": "category"}, [])
    assert "cost mixes numbers and text, so it was left out" in said(data, "mixed_column")
    assert types(prepared(file, keep="cost", numeric="rooms")) == dict.fromkeys(
        ["cost", "rooms"], "number"
    )


def test_a_few_values_with_words_among_them_are_a_category():
    ages = cycle(*[21, 26, 31, 36, 41, 46] * 2, "50plus", "below21")
    assert types(prepared(file_of(age=ages))) == {"age": "category"}


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["yes", "Yes", "Yes", "YES.", "no"], ["Yes", "no"]),
        ([">50K", ">50K", ">50K.", "<=50K"], ["<=50K", ">50K"]),
        (["A", "a", "b"], ["A", "a", "b"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
    ],
)
def test_labels_that_are_one_word_are_one_class(labels, classes):
    file = columns(noise=NOISE, y=cycle(*labels))
    data = prepared(file)
    assert (data.samples.classes, len(data.samples)) == (classes, N)
    assert bool(said(data, "similar_labels")) == (len(classes) < len(set(labels)))
    assert prepared(file, categorical="y").samples.classes == sorted(set(labels))


def test_a_class_keeps_its_spelling_when_another_becomes_commoner():
    first = train_model(columns(noise=NOISE, y=cycle("Yes", "No")), algorithm="softmax")
    later = columns(noise=NOISE, y=cycle("yes", "yes", "Yes", "No"))
    assert prepared(later, first.card.as_previous()).samples.classes == ["No", "Yes"]


@pytest.mark.parametrize("step", [1, -1])
def test_a_column_that_follows_the_order_of_a_sorted_file_is_warned_of(step):
    entered = sorted(PRICES)[::step]
    data = prepared(columns(entered=entered, noise=NOISE, y=sorted(Y)))
    assert "by entered, which" in said(data, "row_order")
    assert not prepared(columns(entered=entered, y=Y)).warnings
    telling = [n + 5 * (label == "yes") for n, label in zip(NOISE, sorted(Y), strict=True)]
    assert not prepared(columns(telling=telling, y=sorted(Y))).warnings


def test_ids_replace_the_identifiers_and_are_no_features():
    data = prepared(file_of(id=SCATTERED, shop=cycle("a", "b"), zip=ZIPS), ids="zip,shop")
    assert (types(data), data.origin.id_columns) == ({}, ["zip", "shop"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"numeric": "zip", "categorical": "zip"}, "'zip' is both in numeric and in categorical"),
        ({"numeric": "zip", "ignore": "zip"}, "'zip' is both in ignore and in numeric"),
        ({"ids": "zip", "keep": "2"}, "'zip' is both in ids and in keep"),
        ({"ids": "zip", "numeric": "zip"}, "'zip' is both in ids and in numeric"),
        ({"ids": "zip", "categorical": "zip"}, "'zip' is both in ids and in categorical"),
        ({"ids": "y"}, "'y' is both in ids and the target"),
        ({"numeric": "y"}, "'y' is both in numeric and the target"),
        ({"numeric": "shop"}, "'shop' has no numbers"),
        ({"ids": "zap"}, "ids: there is no column 'zap'"),
    ],
)
def test_a_contradiction_is_refused_by_name(options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        prepared(file_of(zip=ZIPS, shop=cycle("a", "b")), **options)


FIRST = {"id": SCATTERED, "zip": ZIPS, "fee": [1] * N, "note": [""] * N, "cost": PRICES}
LATER = FIRST | {"fee": NOISE, "note": cycle("a", "b"), "cost": MANY_WORDS}


@pytest.fixture(scope="module")
def released():
    """A card with no roles, in which a postcode and an ID were taken for numbers."""
    model = train_model(file_of(**FIRST), algorithm="softmax", numeric="id,zip")
    card = model.card.model_dump(mode="json")
    del card["format"], card["origin"]["numeric"], card["origin"]["ids"]
    for column in card["ignored"]:
        del column["role"]
    return Card.model_validate(card).as_previous()


def test_columns_keep_their_roles_and_the_warning_names_the_way_to_change_them(released):
    data = prepared(file_of(**LATER), released)
    assert types(data) == dict.fromkeys(["id", "zip", "cost"], "number")
    remedies = {
        w.context["column"]: w.remedies[0].option for w in data.warnings if w.code == "role_kept"
    }
    assert remedies == {
        "id": "ignore",
        "zip": "categorical",
        "fee": "keep",
        "note": "keep",
        "cost": "ignore",
    }
    options = {"ignore": "id,cost", "categorical": "zip", "keep": "fee,note"}
    data = prepared(file_of(**LATER), released, **options)
    assert types(data) == {"zip": "category", "fee": "number", "note": "category"}
    assert (data.warnings, data.origin.id_columns) == ([], ["id"])


def test_a_number_that_became_text_takes_its_new_role(released):
    data = prepared(file_of(**FIRST | {"cost": cycle("low", "high")}), released)
    assert types(data)["cost"] == "category"


def test_options_are_inherited_until_they_are_cleared_or_contradicted():
    file = file_of(id=SCATTERED, zip=ZIPS, shop=cycle("a", "b"))
    card = train_model(file, algorithm="softmax", numeric="zip", ids="shop", keep="id").card
    previous = card.as_previous()
    again = prepared(file, previous)
    assert (types(again), again.origin.id_columns) == ({"id": "number", "zip": "number"}, ["shop"])
    changed = prepared(file, previous, categorical="zip,shop", ids="id")
    cleared = prepared(file, previous, numeric=",", ids=",", keep=",")
    for data in (changed, cleared):
        assert types(data) == {"zip": "category", "shop": "category"}
        assert (data.origin.id_columns, data.warnings) == (["id"], [])


@pytest.mark.parametrize("header", ["'town','n','y'\n", ""])
def test_a_model_that_kept_single_quotes_knows_its_values_without_them(header):
    towns = cycle("'Ayr'", "'O''Neil'", "''", "'?'")
    rows = "".join(f"{t},{n},'{y}'\n" for t, n, y in zip(towns, NOISE, Y, strict=True))
    file = (header + rows).encode()
    model = train_model(file, target="last", algorithm="softmax", quote='"')
    expected = model.predict(file, quote='"').probabilities
    assert (model.card.classes, len(model.card.features[0].categories)) == (["'no'", "'yes'"], 4)
    for data in (rows.encode(), read_table(file)):
        np.testing.assert_array_equal(model.predict(data).probabilities, expected)
    assert prepared(file, model.card.as_previous(), target=None).samples.classes == ["no", "yes"]


def test_a_summary_stored_without_a_role_loads():
    stored = {"name": "a", "type": "number", "missing": 0, "distinct": 2, "examples": ["1", "2"]}
    assert ColumnSummary.model_validate(stored | {"left_out": None}).role is None


LEFT_OUT_OF_PUBLIC_FILES = {
    "iris/kaggle_Iris.csv": ["Id"],
    "iris/r_write_table_iris.csv": ["row"],
    "tables/Telco-Customer-Churn.csv": ["customerID"],
    "tables/titanic_kaggle.csv": ["PassengerId", "Ticket", "Cabin"],
    "tables/ecoli.data": ["x1"],
    "business/invoices.csv": ["invoiceNumber"],
    "arff/hypothyroid.arff": ["TBG measured", "TBG"],
    "quality/hypothyroid.train.csv.gz": ["hypopituitary", "TBG measured", "TBG"],
}


def test_no_public_file_loses_a_feature(shared_data):
    patterns = ("iris/*", "tables/*", "business/*", "arff/*", "bench/*.*a*", "quality/*.train.*")
    files = {file for pattern in patterns for file in shared_data.glob(pattern)}
    left_out, codes = {}, []
    for file in files - {shared_data / "tables/svmguide3_ragged.txt"}:
        summaries = survey(read_table(file))
        codes += [column.name for column in summaries if column.role == "code"]
        assert not any(column.problem for column in summaries)
        if names := [column.name for column in summaries if column.left_out]:
            left_out[file.relative_to(shared_data).as_posix()] = names
    assert (left_out, codes) == (LEFT_OUT_OF_PUBLIC_FILES, ["countryCode"])
