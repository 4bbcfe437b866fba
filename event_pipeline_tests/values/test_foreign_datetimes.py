from datetime import UTC, date, datetime

import pytest

from event_pipeline.schema.types import TEXT, TIMESTAMPTZ
from event_pipeline_tests.values.columns import fitted, loaded, verdict


@pytest.mark.parametrize(
    ("cell", "month"),
    [
        ("1. März 2025", 3),
        ("01-MÄR-25", 3),
        ("1er août 2025", 8),
        ("1 juil. 2025", 7),
        ("1 de enero de 2025", 1),
        ("1º de outubro de 2025", 10),
        ("1 giugno 2025", 6),
        ("1 mei 2025", 5),
        ("1 maj 2025", 5),
    ],
)
def test_months_in_other_languages(cell, month):
    assert loaded([cell] * 300) == ("date", [date(2025, month, 1)] * 300)


def test_their_short_names_do_not_make_dates_of_codes():
    assert fitted(["SET-12-24", "OUT-01-25"]).type == TEXT


def test_a_minus_offset_with_no_seconds_is_read_where_a_cell_cannot_be_a_range():
    date_times = [datetime(2025, 3, 9, 13, tzinfo=UTC), datetime(2025, 3, 10, 1, tzinfo=UTC)]
    assert loaded(["2025-03-09T08:00-05:00", "2025-03-09T20:00-05:00"]) == ("timestamptz", date_times)
    assert loaded(["2025-03-09T20:00-0500"]) == ("timestamptz", date_times[1:])


@pytest.mark.parametrize("cell", ["2025-03-09T09:00-10:00", "2025-03-09T22:00-06:00", "2025-03-09 08:00-05:00"])
def test_what_could_be_a_range_is_no_moment(cell):
    assert fitted([cell]).type == TEXT
    assert verdict(cell, TIMESTAMPTZ) == "stray"
