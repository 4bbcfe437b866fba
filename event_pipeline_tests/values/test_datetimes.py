from datetime import UTC, date, datetime, time

import pytest

from event_pipeline.errors import PipelineError
from event_pipeline.schema.types import DATE, TEXT, TIME, TIMESTAMP, TIMESTAMPTZ
from event_pipeline_tests.values.columns import fitted, loaded, verdict

EVENING = datetime(2025, 4, 3, 20, 5)


def test_one_column_may_spell_a_date_in_many_ways():
    cells = ["2025-04-03", "2025/4/3", "3 Apr 2025", "03-APR-25", "April 3rd, 2025", "Thu, 3rd of April 2025"]
    cells += ["03APR2025", "2025-Apr-03", "\u00a0Thursday Apr. 3 2025 ", "3. April 2025"]
    assert loaded(cells) == ("date", [date(2025, 4, 3)] * len(cells))


def test_times_of_day():
    cells = [
        "2025-04-03T20:05",
        "2025-04-03 20:05:00.000000000",
        "Apr 3, 2025 at 8:05\u202fPM",
        "Thu Apr  3 20:05:00 2025",
    ]
    assert loaded(cells) == ("timestamp", [EVENING] * 4)
    assert loaded(["12 am", "12:30 p.m.", "9:05:01.5"]) == ("time", [time(0), time(12, 30), time(9, 5, 1, 500000)])


def test_offsets_are_applied():
    cells = ["2025-04-03T20:05Z", "2025-04-04T01:35:00+05:30", "2025-04-03 12:05:00 -0800", "2025-04-03 20:05 UTC"]
    cells += ["Thu, 03 Apr 2025 20:05:00 GMT", "2025-04-03 22:05:00+02", "20250403T200500Z"]
    assert loaded(cells) == ("timestamptz", [EVENING.replace(tzinfo=UTC)] * len(cells))


@pytest.mark.parametrize(
    "cell",
    [
        "2025-05-20 22:00-23:30",
        "2025-05-20 09:00-10:00",
        "2025-05-20T09:00-10:00",
        "2025-05-20 09:00:00-10:00:00",
        "18:00-19:30",
        "09:00-10:00",
        "2025-02-30",
        "29/02/2023",
        "2025-04-03 24:00",
        "2025-04-03 13:00 PM",
        "2025-04-03 20:00 CST",
        "Fri 3 April 2025",
        "0000-01-01",
        "2025-04",
    ],
)
def test_what_is_no_single_real_moment_is_text_or_a_stray(cell):
    assert loaded([cell]) == ("text", [cell])
    assert {verdict(cell, type) for type in (DATE, TIME, TIMESTAMP, TIMESTAMPTZ)} == {"stray"}


def test_fractions_are_never_cut():
    cell = "2025-04-03T20:05:00.1234567"
    assert verdict(cell, TIMESTAMP) == "plan"
    assert loaded([cell], TIMESTAMP) == loaded([cell]) == ("text", [cell])


def test_dates_and_timestamps_fill_each_other():
    assert loaded(["2025-04-03"], TIMESTAMP)[1] == [datetime(2025, 4, 3)]
    assert loaded(["2025-04-03 00:00", "20250403"], DATE) == ("date", [date(2025, 4, 3)] * 2)
    assert loaded(["2025-04-03 20:05", "soon"], DATE) == ("timestamp", [EVENING, None])
    assert verdict("2025-04-03 20:05", DATE) == "plan"
    assert loaded(["20250403"])[0] == "long"


def test_the_whole_column_settles_the_order():
    assert loaded(["04/06/2025", "27/06/2025"])[1] == [date(2025, 6, 4), date(2025, 6, 27)]
    assert loaded(["04/06/2025", "6/27/25"])[1] == [date(2025, 4, 6), date(2025, 6, 27)]
    assert loaded(["04/04/2025"])[1] == [date(2025, 4, 4)]
    assert fitted(["04/04/2025"]).format.date_order is None
    assert verdict("27/06/2025", DATE) == "plan"


def test_an_unproven_order_is_asked_about():
    [asked] = fitted(["03/04/2025"]).ambiguities
    assert asked.text == '"03/04/2025" reads as both 3 April and 4 March'
    assert (list(asked.options), asked.suggested, asked.contradicts) == (["dmy", "mdy"], None, False)
    assert loaded(["03/04/2025"], **asked.options["mdy"])[1] == [date(2025, 3, 4)]


def test_a_contradicting_order_is_a_stray_only_once_answered():
    cells = ["13/01/2025", "01/13/2025"]
    assert fitted(cells).ambiguities[0].contradicts
    assert fitted(cells[1:], DATE, date_order="dmy").ambiguities[0].contradicts
    assert verdict(cells[1], DATE, date_order="dmy") == "plan"
    assert loaded(cells, answered=True, date_order="dmy") == ("date", [date(2025, 1, 13), None])


def test_codes_are_dates_only_under_a_header_that_says_so():
    assert fitted(["12-03-04"], header="shelf_code").type == TEXT
    assert fitted(["1.2.10", "14.1.11"], header="update").type == TEXT
    assert list(fitted(["12-03-04"], header="shipDate").ambiguities[0].options) == ["dmy", "mdy", "ymd"]
    assert loaded(["12-03-04"], DATE, date_order="ymd")[1] == [date(2012, 3, 4)]
    assert loaded(["14.08.93"], header="paid_on")[1] == [date(1993, 8, 14)]


def test_two_digit_years():
    assert loaded(["13/01/39", "13/01/69"], header="expires")[1] == [date(2039, 1, 13), date(1969, 1, 13)]
    [asked] = fitted(["13/01/55"]).ambiguities
    assert [loaded(["13/01/55"], **option)[1][0].year for option in asked.options.values()] == [1955, 2055]
    assert verdict("13/01/55", DATE, date_order="dmy") == "plan"


@pytest.mark.parametrize(("cell", "type"), [("2025-04-03 20:05", TIMESTAMPTZ), ("2025-04-03T20:05Z", TIMESTAMP)])
def test_a_zone_is_never_assumed(cell, type):
    [asked] = fitted([cell], type).ambiguities
    assert (asked.kind, asked.suggested, verdict(cell, type)) == ("zone", None, "plan")
    assert loaded([cell], type, **asked.options["UTC"])[1][0].replace(tzinfo=None) == EVENING


def test_changes_of_the_clocks():
    skipped, repeated, paris = "2025-03-30 02:30", "2025-10-26 02:30", {"zone": "Europe/Paris"}
    assert loaded([skipped], TIMESTAMPTZ, **paris)[1] == [None]
    assert verdict(repeated, TIMESTAMPTZ, **paris) == "plan"
    [asked] = fitted([repeated], TIMESTAMPTZ, **paris).ambiguities
    assert [loaded([repeated], TIMESTAMPTZ, **paris, **one)[1][0].hour for one in asked.options.values()] == [0, 1]
    assert verdict("2050-07-01 12:00", TIMESTAMPTZ, **paris).hour == 10


def test_an_unknown_zone_is_named():
    with pytest.raises(PipelineError, match="Mars/Base"):
        verdict("2025-04-03 20:05", TIMESTAMPTZ, zone="Mars/Base")
