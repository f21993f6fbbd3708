import pytest

from separatrix.models.tables.times import is_no_date, parse_time
from tests.tables.reading import read


def kind(values, **options):
    rows = "".join(f"{value}\t1\n" for value in values.split("|"))
    return read(f"when\tn\n{rows}", separator="\t", header=True, **options).columns[0].kind


@pytest.mark.parametrize(
    "values",
    [
        "05JAN2024|29FEB2024|05jan24",
        "05JAN24:10:30:00|05JAN2024:23:59:59.123",
        "05-JAN-2024 10:30:00.00|31-DEC-1999 00:00",
        "05-JAN-24 10.30.00.000000 AM|05-JAN-24 01.30.00.000000 PM +01:00",
        "05-JAN-24 10.30.00 AM Europe/London|2024-01-05-10.30.00.000000",
        "2024-01-05 10:30:00+01|2024-01-05 10:30:00.1234567 -08:00|2024-01-05 10:30:00 CET",
        "Jan  5 2024 10:30AM|Jan 15 2024 10:30:00:000PM",
        "Friday, January 5, 2024|Fri, 05 Jan 2024 10:30:00 GMT|5th Sept 2024|1st August 2024",
        "Fri Jan  5 10:30:00 2024|Fri Jan 05 10:30:00 UTC 2024",
        "1/5/24 9:30|12/31/24 1:30 PM",
        "31.12.24|29.02.24",
        "20240105T103000Z|2024/1/5",
        "2024-01|2024-12|2024M03|03/2024",
        "Jan-24|January 2024|JAN2024|5-Jan",
        "2024-01-05|0000-00-00 00:00:00|9999-12-31",
        "9:30|14:15",
        "09:15|18:15",
        "23:10:00|1:02:03",
        "2024-01-05|unknown|2024-01-06|NA|2024-01-07|TBD",
    ],
)
def test_dates_as_programs_write_them(values):
    assert kind(values) == "date"


@pytest.mark.parametrize(
    "values",
    [
        "10-10-10|15-15-15",
        "31-01-99|01-31-99",
        "13/01/2024|01/13/2024",
        "20-00-00|40-47-84",
        "2023-02-29|2023-03-01",
        "10.15.07|11.00.01",
        "1.2.10|1.3.11",
        "1.2.1024|1.3.1100",
        "3:15|15:12|0:11",
        "45:30|12:00",
        "09:00-12:00|13:00-17:00",
        "2011-12|2012-13",
        "1234-05|4321-11",
        "5-Marble-12|6-Decks-10",
        "31APR2024|01MAY2024",
        "may|june",
        "never|never|2024-01-05",
    ],
)
def test_codes_that_resemble_dates(values):
    assert kind(values) == "text"


def test_a_usual_gap_among_dates_when_others_are_given():
    assert kind("2024-01-05|NA|2024-01-06", missing_values="-999") == "date"


def test_months_can_be_column_names():
    table = read("shop,Jan-24,2024-02\na,1,2\nb,3,4\n")
    assert [column.name for column in table.columns] == ["shop", "Jan-24", "2024-02"]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("1 days 02:12:01", 94_321),
        ("-1 days +23:59:00.500000", -59.5),
        ("-1 day, 23:59:00", -60),
        ("P1DT2H12M1S", 94_321),
        ("-PT0.5S", -0.5),
        ("-1h30m", -5400),
        ("2 hours 5 min", 7500),
        ("36:10:00", 130_200),
    ],
)
def test_durations_become_seconds(text, seconds):
    (column,) = read(f"wait\n{text}\n0:00:01\n", separator=";", header=True).columns
    assert (column.is_duration, column.numbers()[0].tolist()) == (True, [seconds, 1])


@pytest.mark.parametrize("values", ["00:04:12|00:01:00", "3 days|5 days", "2d|3h|4s", "P1M|P2M"])
def test_what_only_may_be_a_duration(values):
    (column,) = read("a\n" + values.replace("|", "\n"), separator=";", header=True).columns
    assert not column.is_duration
    assert len(column.as_duration().numbers()[1]) == (2 if "P" in values else 0)


def test_zeros_in_a_time_do_not_make_it_no_date():
    assert not any(map(is_no_date, ["11:28:00.0000", "2024-01-05 11:28:00-0000", "11:28.0001"]))
    assert all(map(is_no_date, ["9999-12-31 00:00", "12/31/9999", "31-DEC-4712", "00.00.0000"]))


def test_javas_narrow_space_before_pm():
    assert kind("1/5/24 3:04\u202fPM|1/25/24 9:00\u202fAM") == "date"
    assert parse_time("Jan 5, 2024, 3:04:00\u202fPM", None).hour == 15


def test_an_unknown_zone_is_pointed_out():
    table = read("a,b\n2024-01-05 10:00 IST,2024-01-05 10:00 CET\n")
    assert [(n.code, n.context) for n in table.notices] == [("unknown_zone", {"column": "a"})]
