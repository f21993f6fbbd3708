import pytest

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
