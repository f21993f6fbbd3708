"""Exported SQL on real DuckDB, PostgreSQL and SQLite, against the model's own predictions."""

import math
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pytest
import sqlglot

from separatrix.models.artifact import Artifact, Predictor
from separatrix.models.basis.terms import Condition, Terms
from separatrix.models.errors import InvalidInputError
from separatrix.models.export import to_sql
from separatrix.models.softmax.model import SoftmaxModel
from tests.export.generated import (
    DEBT,
    INCOME,
    as_file,
    blended,
    customer_model,
    customers,
    moments,
    new_customers,
    spelling_model,
    trained,
    without,
)
from tests.export.scoring import assert_agrees, opened, predicted

EXHAUSTIVE = pytest.mark.exhaustive


@pytest.fixture(
    scope="module", params=["duckdb", pytest.param("postgres", marks=EXHAUSTIVE), "sqlite"]
)
def database(request):
    postgres = request.getfixturevalue("postgres") if request.param == "postgres" else None
    with opened(request.param, postgres) as each:
        yield each


def check(database, model, columns, types=None):
    assert_agrees(database.score(model, columns, types), predicted(model, columns))


def test_rules_with_ratios_crosses_and_encodings(database):
    model = customer_model(900, basis="rules", threshold=0.3)
    inputs = model.pipeline.basis.inputs
    assert inputs.encodings
    assert inputs.pairs.formulas
    assert inputs.pairs.crosses
    # Training's own values lie exactly on the ends of ramps.
    known = customers(900)
    check(database, model, {name: new + known[name] for name, new in new_customers().items()})


@pytest.mark.parametrize(
    "options",
    [
        {"classes": 4},
        {"classes": 4, "kernel": "linear"},
        pytest.param({"classes": 3, "basis": "rules"}, marks=EXHAUSTIVE),
        pytest.param({"kernel": "linear", "threshold": 0.7, "basis": "ramps"}, marks=EXHAUSTIVE),
        pytest.param({"kernel": "linear", "probability": False}, marks=EXHAUSTIVE),
        pytest.param({"classes": 6, "kernel": "linear", "probability": False}, marks=EXHAUSTIVE),
        pytest.param({"classes": 12, "kernel": "linear"}, marks=EXHAUSTIVE),
    ],
    ids=str,
)
def test_softmax_and_the_linear_svm(database, options):
    check(database, customer_model(**options), new_customers())


@EXHAUSTIVE
def test_a_blend(database):
    model = blended(customer_model(classes=4), customer_model(classes=4, kernel="linear"))
    check(database, model, new_customers())


def test_a_column_of_any_type_is_read_as_the_service_reads_it(database):
    model, columns = customer_model(classes=4), new_customers(12)
    as_text = {
        DEBT: ["1.5", " 2 ", "-3e2", ".5", "+7.", "", " ", "NaN", "N/A", "unknown", "-999", None],
        "_sx1": ["1", "1.0", " 2", "+3", "2.00", "1e0", "x", "", "-999.0", "NULL", "9", None],
        "source": ["0.1", "0.10", ".25", "1.5", str(np.float32(0.1).item()), *["1"] * 7],
        "member": ["True", "FALSE", "yes", "n", "1", "0", "1.0", "t", "F", "maybe", "", None],
        "label": ["1", "0", "true", "No", "Y", "f", "1.0", "", "nan", None, "0", "1"],
    }
    numbers = [1.5, 2, -300, 0.5, 7, *[None] * 7]
    meant = as_text | {DEBT: numbers, "label": [1, 0, 1, 0, 1, 0, 1, None, None, None, 0, 1]}
    assert_agrees(database.score(model, columns | as_text), predicted(model, columns | meant))

    columns["_sx1"] = [None if cell is None else float(cell) for cell in columns["_sx1"]]
    columns["_sx1"][0] = columns[INCOME][0] = math.nan
    columns["label"] = [bool(cell) for cell in columns["label"]]
    columns["member"] = [None if cell is None else int(cell) for cell in columns["member"]]
    columns[DEBT] = [*range(11), 2**60 + 1]
    check(database, model, columns, {"source": "NUMERIC(5, 2)"})


@pytest.mark.parametrize(("mark", "point"), [(",", "."), pytest.param(".", ",", marks=EXHAUSTIVE)])
def test_numbers_as_trainings_file_wrote_them(database, mark, point):
    def spelt(form, values):
        return [form.format(each).translate({44: mark, 46: point}) for each in values]

    values = np.random.default_rng(0).normal(0, 4000, (4, 40))
    columns = {
        "price": [each.replace("$-", "-$") for each in spelt("${:,.2f}", values[0])],
        "rate": spelt("{:.1f}%", values[1] / 100),
        "way": spelt("{:,.0f} km", values[2]),
        "count": spelt("{:,.0f}", values[3] * 300),
    }
    columns["price"][0] = columns["count"][1] = ""
    model = trained(columns | {"y": [0, 1] * 20}, decimal=point)
    assert [each.kind for each in model.card.features] == ["number"] * 4
    expected = model.predict(as_file(columns))
    assert_agrees(database.score(model, columns), expected)
    typed = columns | {"way": values[2].round().tolist()}
    assert_agrees(database.score(model, typed), expected)

    bad = ["1,5", "12,34", "1,2345", "1234,567", "0,123", ",123", "1,", "1.2,345", "5 m", "km"]
    columns["way"][: len(bad)] = spelt("{}", bad)
    labels, _ = database.score(model, columns)
    assert [label is None for label in labels] == [row < len(bad) for row in range(40)]


def test_other_spellings_of_a_category(database):
    model, columns = spelling_model()
    assert_agrees(database.score(model, columns), model.predict(as_file(columns)))


@pytest.mark.parametrize(
    "database", ["duckdb", pytest.param("postgres", marks=EXHAUSTIVE)], indirect=True
)
def test_a_type_that_has_lost_the_value_gives_null(database):
    columns = {
        "code": ["20.04.02", "44.04.05", "09.03.01"] * 10,
        "sex": ["F", "M"] * 15,
        "lines": ["Yes", "No", "No phone", "No", "Yes"] * 6,
        "at": [at_any_offset(each) for each in moments(30)],
    }
    model = trained(columns | {"y": [0, 1, 1] * 10}, categorical=["code"], dates=["at"])
    assert model.card.features[-1].date_format.as_written
    rows = {name: cells[:2] for name, cells in columns.items()}
    assert_agrees(database.score(model, rows | {"lines": [True, False]}), predicted(model, rows))
    for name, cell, kind in [
        ("code", "2020-04-02", "DATE"),
        ("sex", False, "BOOLEAN"),
        ("at", rows["at"][0], "TIMESTAMPTZ"),
    ]:
        database.load(rows | {name: [cell, None]}, {name: kind})
        _, labels = database.run(
            f"SELECT prediction FROM ({to_sql(model, 'rows', database.dialect)}) AS s"
        )
        assert [label is None for (label,) in labels] == [True, False], name


def test_a_32_bit_float_is_the_decimal_that_it_stands_for(database):
    columns = new_customers(30)
    columns[DEBT] = np.random.default_rng(0).lognormal(size=30).round(3).tolist()
    check(database, customer_model(classes=4), columns, {DEBT: "REAL", "source": "REAL"})


def test_a_row_that_cannot_be_read_gets_null_and_stops_no_other(database):
    model, columns = customer_model(900, basis="rules", threshold=0.3), new_customers(12)
    bad = ["abc", "1,5", "12 kg", "inf", "1e999", "-1e200", "1e-200", "9" * 400]
    labels, probabilities = database.score(model, columns | {DEBT: [*bad, "1", "2", "3", "4"]})
    assert labels[: len(bad)] == [None] * len(bad)
    assert np.isnan(probabilities[: len(bad)]).all()
    good = {name: cells[len(bad) :] for name, cells in columns.items()} | {DEBT: [1, 2, 3, 4]}
    assert_agrees((labels[len(bad) :], probabilities[len(bad) :]), predicted(model, good))


def test_huge_and_tiny_scores_raise_no_error(database):
    model, columns = customer_model(classes=4), new_customers(12)
    columns[DEBT] = [1e99, -1e99, 1e-200, 5e-324, 1e5, -1e5, 700.0, -700.0, 1e3, 2e3, 4e3, 8e3]
    check(database, model, columns)


def dated(spell, rows=150, seed=0):
    starts, ends = moments(rows, seed), moments(rows, seed + 1)
    waits = np.random.default_rng(seed).integers(-90_000, 400_000, rows).tolist()
    return {
        "start": [None if row % 20 == 0 else spell(each) for row, each in enumerate(starts)],
        "end": [each.date().isoformat() for each in ends],
        "wait": [str(timedelta(seconds=each)) for each in waits],
        "y": [
            int((start.weekday() > 4) + (start.hour < 9) + (end > start) + (wait > 1e5) > 1)
            for start, end, wait in zip(starts, ends, waits, strict=True)
        ],
    }


def in_zone(moment):
    return moment.replace(tzinfo=UTC).astimezone(ZoneInfo("America/New_York")).isoformat()


def at_any_offset(moment):
    return moment.replace(tzinfo=timezone(timedelta(minutes=30 * moment.day - 420))).isoformat()


SPELLINGS = {
    "with summer time": in_zone,
    "plain": str,
    "at any offset": at_any_offset,
    "day first": lambda moment: f"{moment:%d.%m.%Y %H:%M}",
    "month first": lambda m: f"{m.month}/{m.day}/{m.year} {m.hour}:00",
    "short year": lambda moment: f"{moment:%m/%d/%y %I:%M %p}",
    "seconds": lambda moment: int(moment.replace(tzinfo=UTC).timestamp()),
    "milliseconds": lambda moment: 1000 * int(moment.replace(tzinfo=UTC).timestamp()),
    "serial": lambda moment: (moment - datetime(1899, 12, 30)) / timedelta(days=1),
    "digits": lambda moment: int(f"{moment:%Y%m%d%H}"),
    "time of day": lambda moment: f"{moment:%H:%M:%S}",
}
ODD_DATES = [
    *("2024-02-29", "2000-03-01T00:00:00Z", "1969-12-31 23:59:59.75", "2022-06-01 10:00+05:30"),
    *("2022-03-13 02:30:00", "2022-11-06 01:30:00", "2022-11-06 06:00:00 UTC", "1955-07-04"),
    *("2023-01-05 12:30 AM", "2023-01-05 12:30:10 pm", "2023-01-05 1:00PM"),
    *("2023/1/5", " 2023-01-05 7:15:09-0800", "9999-12-31", "0000-00-00", "1900-01-01", "", "NaT"),
]


@pytest.fixture(
    scope="module",
    params=[pytest.param(it, marks=[EXHAUSTIVE] if n else []) for n, it in enumerate(SPELLINGS)],
)
def dates(request):
    spell = SPELLINGS[request.param]
    basis = "rules" if spell in (in_zone, str) else "none"
    model = trained(dated(spell), dates=["start", "end"], basis=basis)
    assert sorted(each.kind for each in model.card.features) == ["date", "date", "duration"]
    return model, without(dated(spell), "y")


def test_dates_their_spans_and_durations(database, dates):
    model, columns = dates
    if isinstance(columns["start"][1], str):
        columns = columns | {"start": ODD_DATES + columns["start"][len(ODD_DATES) :]}
    check(database, model, columns)


@EXHAUSTIVE
def test_typed_dates_and_bad_ones(database):
    model, columns = trained(dated(in_zone)), without(dated(in_zone, 30, seed=2), "y")
    if database.dialect != "sqlite":
        database.connection.execute("SET TIME ZONE 'Asia/Kolkata'")
        seconds = [0, 59.5, -3601, 86_400, 200_000, -90_000] * 5
        typed = columns | {"wait": [timedelta(seconds=each) for each in seconds]}
        types = {"start": "TIMESTAMPTZ", "end": "DATE", "wait": "INTERVAL"}
        assert_agrees(database.score(model, typed, types), predicted(model, typed))
    bad = ["2023-02-29", "2023-13-01", "2023-01-01 25:00", "soon", "2023-01-01x", "2023-01-0a"]
    bad.append("2023-01-01 92:30 PM")
    waits = ["1 mon 2 days", "long", "1:2", "d", "0:61:00"]
    columns["start"][:7], columns["wait"][7:12] = bad, waits
    labels, _ = database.score(model, columns)
    assert [label is None for label in labels] == [True] * 12 + [False] * 18


def test_names_stay_text_and_apart(database):
    long = "é" * 40
    classes = ["a", "A", f"{long}1", f"{long}2", '"; --']
    columns = {"prediction": [float(n % 5) for n in range(60)], long: ["p", "q", "r"] * 20}
    model = trained(columns | {"y": classes * 12})
    columns |= {"scored": ["x"] * 60, "value": [1] * 60}
    beside = columns | {"_sx1": [7] * 60, "_sx9": [7] * 60}
    assert_agrees(database.score(model, beside), predicted(model, columns))
    assert_agrees(database.score(model, columns, table="_sx_stage1"), predicted(model, columns))

    schema = "main" if database.dialect == "sqlite" else "sales"
    if schema != "main":
        database.connection.execute(f"CREATE SCHEMA {schema}")
    database.load(columns, table=f'{schema}."a.""b; --"')
    names, rows = database.run(to_sql(model, f'{schema}."a.""b; --"', database.dialect))
    assert len(rows) == 60
    assert len({name.lower() for name in names}) == len(names) == 10
    assert names[0::4][:2] == ["prediction", "prediction_2"]
    assert names[5:8] == ['probability_"; --', "probability_A", "probability_a_2"]


def with_weights(model, coef, terms=None):
    """The model with other terms and coefficients, which training would take long to learn."""
    classifier = SoftmaxModel(coef, np.zeros(len(coef)), True, np.zeros(1))
    basis = terms and replace(model.pipeline.basis, terms=terms)
    pipeline = replace(model.pipeline, classifier=classifier, basis=basis, cutoff=None)
    card = model.card.model_copy(update={"classes": list(range(classifier.n_classes))})
    return Predictor(Artifact(card, pipeline))


@EXHAUSTIVE
def test_thousands_of_terms(database):
    model, random = customer_model(900, basis="rules", threshold=0.3), np.random.default_rng(0)
    ends = random.normal(size=(2500, 2)).tolist()
    ramps = [Condition(n % model.pipeline.basis.inputs.n_numbers, *it) for n, it in enumerate(ends)]
    rules = [tuple(ramps[i] for i in random.integers(0, 2500, 1 + n % 5)) for n in range(2000)]
    terms = Terms.of(dict.fromkeys(rules, 0.1))
    check(
        database,
        with_weights(model, random.normal(size=(1, terms.width)), terms),
        new_customers(20),
    )


@EXHAUSTIVE
def test_hundreds_of_classes(database):
    model = trained(
        {"x": list(range(40)), "c": ["p", "q"] * 20, "y": [0] * 20 + [1] * 20}, keep=["x"]
    )
    many = with_weights(model, np.random.default_rng(0).normal(size=(300, 3)))
    check(database, many, {"x": [1, 20, None, 90], "c": ["p", "q", "r", None]})


@EXHAUSTIVE
@pytest.mark.parametrize("database", ["postgres", "sqlite"], indirect=True)
def test_over_a_thousand_columns(database):
    values = np.random.default_rng(0).integers(0, 99, (1100, 30)).tolist()
    columns = {f"x{index}": cells for index, cells in enumerate(values)}
    model = trained(columns | {"y": [0, 1] * 15})
    assert len(model.card.features) > 1050
    check(database, model, columns, dict.fromkeys(columns, "SMALLINT"))


@pytest.fixture(scope="module")
def many_values():
    """Thousands of shops and towns, with an encoding of each, and of their cross."""
    random = np.random.default_rng(0)
    shop, town = np.tile(random.integers(0, 2500, (2, 3000)), 2)
    columns = {"shop": [f"s{each:012b}" for each in shop], "town": [f"é {each}" for each in town]}
    y = np.tile(random.integers(0, 2, 3000), 2).tolist()
    model = trained(columns | {"y": y}, basis="rules", categorical=list(columns))
    assert len(model.pipeline.basis.inputs.encodings) == 2
    assert model.pipeline.basis.inputs.pairs.crosses
    return model, {"shop": columns["shop"][:400], "town": columns["town"][:399:3] * 3 + ["É 7"]}


@EXHAUSTIVE
def test_thousands_of_categories(database, many_values):
    check(database, *many_values)


@EXHAUSTIVE
def test_postgres_does_not_compile_the_statement_for_a_long_table(postgres):
    with opened("postgres", postgres) as database:
        database.load(new_customers())
        database.connection.execute(
            "INSERT INTO rows SELECT rows.* FROM rows, generate_series(1, 999)"
        )
        database.connection.execute("ANALYZE rows")
        sql = to_sql(customer_model(900, basis="rules", threshold=0.3), dialect="postgres")
        _, [[[plan]]] = database.run(f"EXPLAIN (FORMAT JSON) {sql}")
        _, [[limit]] = database.run("SHOW jit_above_cost")
    assert plan["Plan"]["Total Cost"] < float(limit)


@EXHAUSTIVE
@pytest.mark.parametrize("dialect", ["bigquery", "snowflake", "spark"])
def test_a_translated_statement_parses_and_means_the_same_when_translated_back(dialect):
    model = trained(dated(str))
    columns = without(dated(str, 20), "y")
    (tree,) = sqlglot.parse(to_sql(model, dialect=dialect), dialect)
    with opened("duckdb") as database:
        database.load(columns)
        _, rows = database.run(tree.sql("duckdb"))
    assert_agrees(([r[3] for r in rows], [r[4:] for r in rows]), predicted(model, columns))


@pytest.mark.parametrize(
    ("option", "value"), [("dialect", "oracle"), ("table", ""), ("table", "a..b"), ("table", "a.")]
)
def test_a_bad_option_is_named(option, value):
    with pytest.raises(InvalidInputError, match=f"^{option} must be"):
        to_sql(customer_model(classes=4), **{option: value})


def test_columns_that_postgres_would_take_for_one_are_refused():
    model = trained(
        {"x" * 63 + "a": [1, 5] * 10, "x" * 63 + "b": [1, 2, 4, 3] * 5, "y": [0, 1, 1, 1] * 5}
    )
    with pytest.raises(InvalidInputError, match="only 63 bytes"):
        to_sql(model, dialect="postgres")
