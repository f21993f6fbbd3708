"""Dates as features: reading them, their cycles and their spans."""

import io
from collections import Counter
from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from separatrix import train_model
from separatrix.models.artifact import Predictor
from separatrix.models.artifact.inspection import parameters_of
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.date_spellings import placeholders_among
from separatrix.models.tables.times import parse_time
from tests.models.tables import warnings_of
from tests.samples import columns

QUICK = {"algorithm": "softmax", "test_size": 0.3, "params": {"C": 100}}
RNG = np.random.default_rng(0)
MOMENTS = [datetime(2021, 1, 1) + timedelta(minutes=int(n)) for n in RNG.integers(10**6, size=400)]
WEDNESDAYS = [int(moment.weekday() == 2) for moment in MOMENTS]


def written(form, moments=MOMENTS):
    return [moment.strftime(form) for moment in moments]


@pytest.mark.parametrize(
    ("text", "order", "expected"),
    [
        ("2024-03-04T15:30:00+02:00", None, "2024-03-04T15:30+02:00"),
        ("2024/3/4 15:30", "dmy", "2024-03-04T15:30"),
        ("20240304T1530Z", None, "2024-03-04T15:30Z"),
        ("3/4/2024 3:30 PM", "mdy", "2024-03-04T15:30"),
        ("04.03.24 12:05:09 AM", "dmy", "2024-03-04T00:05:09"),
        ("25/03/1999", None, "1999-03-25"),
        ("Monday, March 4th, 2024", None, "2024-03-04"),
        ("04-MAR-24 03.30.00 PM", None, "2024-03-04T15:30"),
        ("04MAR2024:15:30:00", "mdy", "2024-03-04T15:30"),
        ("Mon, 04 Mar 2024 15:30:00 -0500", None, "2024-03-04T15:30-05:00"),
        ("Mon Mar  4 15:30:00 CET 2024", None, "2024-03-04T15:30+01:00"),
        ("2024-07-04 15:30:00 Europe/Paris", None, "2024-07-04T15:30+02:00"),
        ("Mar 2024", None, "2024-03-01"),
        ("9:15 pm", None, "1970-01-01T21:15"),
        ("03/04/2024", None, None),
        ("25/03/2024", "mdy", None),
        ("2024-02-30", None, None),
        ("2024-07-04 15:30:00 Mars/Olympus", None, None),
    ],
)
def test_a_date_is_read_as_the_moment_that_it_names(text, order, expected):
    assert parse_time(text, order) == (expected and datetime.fromisoformat(expected))


@pytest.mark.parametrize(
    "labels",
    [
        WEDNESDAYS,
        [int(not 6 <= m.hour < 22) for m in MOMENTS],
        [int(m.month in (12, 1)) for m in MOMENTS],
    ],
    ids=["weekday", "hour", "month"],
)
def test_a_label_that_depends_on_a_cycle_is_learned_for_later_years(labels):
    model = train_model(columns(at=written("%F %T"), y=labels), **QUICK)
    assert model.card.metrics.accuracy > 0.96
    # After 28 years the calendar repeats.
    later = [[m.replace(year=m.year + 28).isoformat()] for m in MOMENTS]
    prediction = model.predict(later)
    assert (np.mean(np.equal(prediction.labels, labels)) > 0.97, prediction.warnings) == (True, [])


@pytest.mark.parametrize(
    "options", [{}, {"basis": "rules"}, {"algorithm": "svm", "basis": "ramps"}]
)
def test_a_label_that_depends_on_a_span_is_learned(options, tmp_path):
    days = RNG.integers(60, size=400)
    paid = [moment + timedelta(int(n)) for moment, n in zip(MOMENTS, days, strict=True)]
    table = columns(sent=written("%F"), paid=written("%d %b %Y", paid), y=(days > 30).astype(int))
    train_model(table, **QUICK | options).save(tmp_path / "model.zip")
    model = Predictor.load(tmp_path / "model.zip")
    assert model.card.metrics.accuracy > 0.94
    assert model.predict([["2040-01-01", "2040-01-09"], ["2040-01-01", "2040-02-19"]]).labels == [
        0,
        1,
    ]
    assert any("days(sent, paid)" in name for name in parameters_of(model).columns)


@pytest.mark.parametrize("helps", [True, False])
def test_cycles_beside_other_columns_count_only_if_they_help(helps):
    x = np.random.default_rng(1).normal(size=400)
    table = columns(at=written("%F"), x=x.round(3), y=x + 3 * helps * np.array(WEDNESDAYS) > 1)
    assert train_model(table, **QUICK).card.features[1].date_format.cycles == helps


@pytest.mark.parametrize("holds", [True, False])
def test_a_dates_age_counts_if_it_holds_on_later_rows_or_is_kept(holds):
    days = np.array([(moment - MOMENTS[0]).days for moment in MOMENTS])
    y = days > np.median(days) if holds else abs(days - np.median(days)) > 150
    table = columns(born=written("%F"), x=np.random.default_rng(1).normal(size=400).round(2), y=y)
    plain, kept = (train_model(table, **QUICK, **more).card for more in ({}, {"keep": "born"}))
    assert [card.features[1].date_format.trend for card in (plain, kept)] == [holds, True]
    if holds:
        assert (plain.metrics.accuracy > 0.93, plain.held_out_by) == (True, {})


@pytest.mark.parametrize(
    ("form", "order", "wednesday"),
    [("%d/%m/%Y", "dmy", "03/04/2030"), ("%m/%d/%y", "mdy", "04/03/2030")],
)
def test_the_column_settles_the_order_for_a_single_value(form, order, wednesday):
    model = train_model(columns(at=written(form), y=WEDNESDAYS), **QUICK)
    (feature,) = model.card.features
    assert (feature.type, feature.kind, feature.date_format.order) == ("category", "date", order)
    swapped = f"{wednesday[3:6]}{wednesday[:3]}2030"
    assert model.predict([[wednesday], [swapped], ["2030-04-03"]]).labels == [1, 0, 1]
    with pytest.raises(InvalidInputError, match=r"row 1: at must be a date such as .*, not 'soon'"):
        model.predict([["soon"]])
    for other in "%d.%m.%Y", "%m/%d/%Y":
        prediction = model.predict(columns(at=written(other)))
        assert prediction.labels == WEDNESDAYS
        assert bool(prediction.warnings) == (other[1] != form[1])
    odd = "01/13/2030" if order == "dmy" else "13/01/2030"
    assert model.predict(columns(at=[wednesday, odd]), on_error="report").labels == [1, None]


@pytest.mark.parametrize("form", ["%y/%m/%d", "%F %T IST"])
def test_a_short_year_first_and_an_unknown_zone_are_read(form):
    assert train_model(columns(at=written(form), y=WEDNESDAYS), **QUICK).card.metrics.accuracy == 1


def test_hours_follow_the_summer_time_of_the_training_column():
    zone, hours = ZoneInfo("America/New_York"), 8 + np.arange(400) % 2
    moments = [
        m.replace(hour=h, minute=0, tzinfo=zone) for m, h in zip(MOMENTS, hours, strict=True)
    ]
    model = train_model(columns(at=[moment.isoformat() for moment in moments], y=hours), **QUICK)
    rows = [
        ["2031-01-15 09:00"],
        ["2031-07-15 09:00"],
        ["2031-01-15T13:00Z"],
        ["2031-07-15T13:00Z"],
    ]
    assert model.predict(rows).labels == [9, 9, 8, 9]


def test_a_column_that_cannot_settle_the_order_says_so_and_takes_the_option():
    early = [moment for moment in MOMENTS if moment.day <= 12]
    y = [int(moment.weekday() == 2) for moment in early]
    table = columns(at=written("%d/%m/%Y", early), x=RNG.random(len(y)), y=y)
    card = train_model(table, **QUICK).card
    assert [column.name for column in card.ignored] == ["at"]
    assert "set day_first=true" in {w.code: w.message for w in card.warnings}["ambiguous_dates"]
    for asked in {"dates": "at"}, {"ignore": "x"}:
        with pytest.raises(InvalidInputError, match="set day_first=true"):
            train_model(table, **QUICK, **asked)
    assert train_model(table, day_first=True, **QUICK).card.metrics.accuracy == 1


def test_one_moment_gets_one_answer_in_any_zone():
    tokyo = [moment.replace(tzinfo=timezone(timedelta(hours=9))) for moment in MOMENTS]
    model = train_model(columns(at=[m.isoformat() for m in tokyo], y=WEDNESDAYS), **QUICK)
    expected = model.predict([[moment.isoformat()] for moment in tokyo])
    assert expected.labels == WEDNESDAYS
    for moments in [moment.astimezone(UTC) for moment in tokyo], MOMENTS:
        prediction = model.predict([[moment.isoformat()] for moment in moments])
        np.testing.assert_array_equal(prediction.probabilities, expected.probabilities)


def test_words_and_placeholders_among_dates_are_gaps_and_a_gap_is_a_signal():
    y = np.arange(400) % 4 == 0
    cells = np.where(y, ["never", "", "", "", "9999-12-31", "", "", ""] * 50, written("%F"))
    model = train_model(columns(left=cells, y=y.astype(int)), **QUICK)
    assert model.card.metrics.accuracy == 1
    assert model.predict([["never"], [None], ["2031-05-05"]]).labels == [1, 1, 0]
    with pytest.raises(InvalidInputError, match="dates: 'x' has no dates"):
        train_model(columns(x=RNG.random(400), y=y), dates="x", **QUICK)


def test_a_declared_zone_counts_in_a_season_that_training_never_saw():
    def midnights(year, month):
        days = [datetime(year + n // 56, month, 1) + timedelta(n % 56) for n in range(224)]
        table = {
            "at": pa.array(days, pa.timestamp("us")),
            "y": [day.weekday() == 2 for day in days],
        }
        table["at"] = pc.assume_timezone(table["at"], "Europe/Paris")
        pq.write_table(pa.table(table), file := io.BytesIO())
        return file.getvalue(), [day.weekday() == 2 for day in days]

    model = train_model(midnights(2018, 1)[0], **QUICK)
    summer, wednesdays = midnights(2024, 7)
    assert [str(label).lower() == "true" for label in model.predict(summer).labels] == wednesdays


def test_where_offsets_vary_the_hour_as_written_counts_and_spans_stay_true():
    rng = np.random.default_rng(2)

    def anywhere():
        return timezone(timedelta(minutes=int(rng.choice([-480, -300, 0, 60, 330, 540]))))

    left = [moment.replace(tzinfo=anywhere()) for moment in MOMENTS]
    at_work = [int(9 <= moment.hour < 18) for moment in left]
    model = train_model(columns(at=[m.isoformat() for m in left], y=at_work), **QUICK)
    assert model.card.metrics.accuracy > 0.95
    rows = [["2030-01-07T12:00+12:00"], ["2030-01-07T00:00Z"], ["2030-01-07 12:00"]]
    prediction = model.predict(rows, explain=1)
    assert prediction.labels == [1, 0, 1]
    assert prediction.explanations[0]["contributions"][0]["value"] == "2030-01-07 12:00:00"
    hours = rng.integers(1, 9, size=400).tolist()
    pairs = zip(left, hours, strict=True)
    landed = [(m + timedelta(hours=h)).astimezone(anywhere()).isoformat() for m, h in pairs]
    flights = columns(left=[m.isoformat() for m in left], landed=landed, y=np.greater(hours, 4))
    assert train_model(flights, **QUICK).card.metrics.accuracy > 0.97


@pytest.mark.parametrize("placeholder", ["1900-01-01", "1970-01-01", "2099-12-31"])
def test_a_day_far_from_all_others_is_a_gap(placeholder):
    days = np.random.default_rng(3).integers(60, size=400)
    due = written("%F", [m + timedelta(int(n)) for m, n in zip(MOMENTS, days, strict=True)])

    def trained(gap):
        cells = np.where(np.arange(400) % 15 == 0, gap, due)
        return train_model(columns(sent=written("%F"), due=cells, y=days > 30), **QUICK)

    model, expected = trained(placeholder), trained("").predict([["2030-01-01", None]])
    assert placeholder in warnings_of(model.card)["words_as_gaps"]
    for each in (model, trained("")):  # The second never saw it.
        found = each.predict([["2030-01-01", placeholder]])
        np.testing.assert_allclose(found.probabilities, expected.probabilities)


def test_old_dates_that_thin_out_are_no_placeholders():
    for seed in range(50):
        rng = np.random.default_rng(seed)
        ages = rng.exponential(12_000, size=rng.integers(30, 500)).astype(int).tolist()
        assert not placeholders_among(Counter(date(2020, 1, 1) - timedelta(n) for n in ages))


AS_NUMBER = {
    "s": lambda m: int(m.replace(tzinfo=UTC).timestamp()),
    "ms": lambda m: AS_NUMBER["s"](m) * 10**3,
    "us": lambda m: AS_NUMBER["s"](m) * 10**6,
    "ns": lambda m: AS_NUMBER["s"](m) * 10**9,
    "excel": lambda m: (m - datetime(1899, 12, 30)) / timedelta(1),
    "digits": lambda m: int(m.strftime("%Y%m%d%H%M")),
}


@pytest.mark.parametrize("unit", AS_NUMBER)
@pytest.mark.parametrize("years_ago", [0, 52])
def test_numbers_named_as_dates_are_the_moments_that_they_count(unit, years_ago):
    moments = [moment - timedelta(364 * years_ago) for moment in MOMENTS]
    numbers = list(map(AS_NUMBER[unit], moments))
    if years_ago:  # Near 1970 a unit shows only in a column that also has other dates.
        moments = [*moments[:150], *MOMENTS[150:]]
        numbers[150:] = map(AS_NUMBER[unit], MOMENTS[150:])
    model = train_model(columns(at=numbers, y=WEDNESDAYS), dates="at", **QUICK)
    assert model.card.features[0].date_format.unit == unit
    expected = model.predict([[moment.isoformat()] for moment in moments]).batch.raw
    for given in [[number] for number in numbers], columns(at=numbers):
        np.testing.assert_array_equal(model.predict(given).batch.raw, expected)


def test_a_model_of_written_dates_takes_epoch_dates_and_no_other_number():
    born = [datetime(1950, 1, 1) + timedelta(47 * n) for n in range(400)]
    model = train_model(columns(at=written("%F", born), y=WEDNESDAYS), **QUICK)
    days = [datetime(1955, 3, 4), datetime(1970, 1, 1), datetime(1970, 1, 9), datetime(2001, 2, 3)]
    expected = model.predict([[day.isoformat()] for day in days]).batch.raw
    found = model.predict([[AS_NUMBER["ms"](day)] for day in days]).batch.raw
    np.testing.assert_array_equal(found, expected)
    cells = [42, 2024, 20241345, 1e300, True, "TBD", [1]]
    assert all(model.predict([[cell] for cell in cells], on_error="report").errors)
