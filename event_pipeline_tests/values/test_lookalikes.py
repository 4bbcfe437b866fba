from datetime import date, datetime

import pytest

from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.types import DATE, TEXT, TIME, decimal
from event_pipeline.values.fits import fit
from event_pipeline_tests.values.columns import fitted, loaded, profiled

AHEAD = (date.today().year + 5) % 100


@pytest.mark.parametrize(
    "cells",
    [["250.1", "401.9", "250.10"], ["1,1", "1,2", "1,10"], ["1,3", "2", "1,10"], ["3.10", *["7.2"] * 3000, "3.1"]],
)
def test_spellings_that_a_number_would_lose_stay_text(cells):
    found = fitted(cells)
    assert found.type == TEXT
    assert found.why_text


def test_layout_alone_makes_no_code():
    assert fitted(["5", "5.0", "3.25"]).type.is_number
    assert fitted(["4.5", "4.50"], header="Unit price").type.is_number
    assert fitted(["4.5", "4.50", "-2"]).type.is_number
    assert fitted(["4.5", "4.50"], decimal(18, 2)).type.is_number


def test_commas_are_weighed_against_the_files_dots_and_the_partners_history():
    def beside_dots(cells, **known):
        return fit(profiled(cells), None, ValueFormat(**known), dot_likely=True)

    assert fitted(["1,3", "2,4"]).type.is_number
    assert beside_dots(["1,3", "2,4"]).type == TEXT
    assert beside_dots(["1,3", "2,4"], decimal_mark=",").type.is_number
    assert beside_dots(["1,3", "2,05"]).type.is_number
    [asked] = beside_dots(["12,50", "3,15"]).ambiguities
    assert [beside_dots(["12,50", "3,15"], **one).type.kind for one in asked.options.values()] == ["text", "decimal"]


@pytest.mark.parametrize(
    ("header", "cells", "type"),
    [
        ("Spieldauer", ["13:45", "14:07"], TEXT),
        ("időtartam", ["3:45", "12:30", "9:10"], TEXT),
        ("time", ["3:45", "4:07", "2:58"], TEXT),
        ("field", ["00:03:45", "01:04:07"], TEXT),
        ("time", ["9:30", "11:00"], TIME),
        ("departure", ["3:45", "4:07"], TIME),
        ("field", ["9:30", "18:00"], TIME),
        ("field", ["3:45 pm"], TIME),
    ],
)
def test_lengths_of_time_are_no_times_of_day(header, cells, type):
    assert fitted(cells, header=header).type == type


@pytest.mark.parametrize("mark", "/.-")
def test_dates_that_also_read_year_first_are_asked_about(mark):
    cells = [cell.replace("/", mark) for cell in ("25/03/14", "25/04/02", "25/04/18")]
    [asked] = fitted(cells, header="date").ambiguities
    assert (list(asked.options), asked.suggested) == (["dmy", "ymd"], None)
    assert loaded(cells, header="date", date_order="ymd")[1][0] == date(2025, 3, 14)


def test_dates_that_lie_close_together_day_first_are_not_asked_about():
    assert loaded(["14/03/25", "15/03/25", "28/03/25"])[1][0] == date(2025, 3, 14)


@pytest.mark.parametrize("header", ["Geburtsdatum", "hired"])
def test_a_short_year_in_the_future_is_asked_about(header):
    cells = [f"23-Apr-{AHEAD}", "30-Jun-72", "01-Jan-05"]
    [asked] = fitted(cells, header=header).ambiguities
    assert [day.year for day in loaded(cells, header=header, **asked.options["1900s"])[1]] == [1900 + AHEAD, 1972, 2005]
    assert loaded(cells, header="Expiry")[1][0].year == 2000 + AHEAD


def test_day_numbers_are_asked_about_under_a_dates_header():
    cells = ["45750", "45751", "N/A"]
    [asked] = fitted(cells, header="OrderDate").ambiguities
    firsts = [loaded(cells, header="OrderDate", **option)[1][0] for option in asked.options.values()]
    assert firsts == [45750, date(2025, 4, 3), date(2029, 4, 4)]
    mixed = loaded(["45750.75", "2025-04-04"], header="date", meaning="days_1900")
    assert mixed == ("timestamp", [datetime(2025, 4, 3, 18), datetime(2025, 4, 4)])
    assert loaded(cells, header="Amount due")[0] == "long"
    assert fitted(cells, DATE, header="postcode").invalid_values == 2
