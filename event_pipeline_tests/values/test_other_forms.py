from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from babel.dates import format_date

from event_pipeline.schema.types import DATE, TEXT, decimal
from event_pipeline_tests.values.columns import fitted, loaded, verdict

LANGUAGES = "ja ko zh pl hr cs ru uk tr hu fi el ro ca lt lv id vi he ar hi bg sk sl sr sr_Latn et pt de da"


@pytest.mark.parametrize("style", ["long", "full"])
@pytest.mark.parametrize("language", LANGUAGES.split())
def test_dates_as_each_language_writes_them(language, style):
    days = [date(2025, month, 14) for month in range(1, 13)] * 30
    assert loaded([format_date(day, style, language) for day in days]) == ("date", days)


def test_a_month_that_languages_disagree_on_is_asked_about():
    [asked] = fitted(["14 listopada 2025"]).ambiguities
    months = {name: loaded(["14 listopada 2025"], **option)[1][0].month for name, option in asked.options.items()}
    assert months == {"Croatian": 10, "Polish": 11}
    assert verdict("14 listopada 2025", DATE) == "plan"
    assert verdict("31 listopada 2025", DATE, language="pl") == "stray"


def test_zone_abbreviations():
    cells = ["Jan 14, 2025 3:05 PM PST", "2025-07-01 12:00:00 CEST", "Tue Jul 1 19:30:00 ACST 2025"] * 100
    times = [datetime(2025, 1, 14, 23, 5, tzinfo=UTC), *[datetime(2025, 7, 1, 10, tzinfo=UTC)] * 2]
    assert loaded(cells) == ("timestamptz", times * 100)
    assert fitted(["2025-07-01 12:00 IST"]).type == TEXT


def test_other_digits():
    assert loaded(["１，２３４．５", "－７", "١٢"])[1] == [Decimal("1234.5"), -7, 12]
    assert loaded(["２０２５年３月１４日 9時05分"])[1] == [datetime(2025, 3, 14, 9, 5)]
    assert loaded(["００７"]) == ("text", ["００７"])


def test_credits_and_debits():
    assert loaded(["4.20 DR", "$2,100.00Cr", "0.00"] * 100)[1][:3] == [Decimal("-4.2"), 2100, 0]
    assert fitted(["-4.20 DR"]).type == fitted(["12CR", "13DR"]).type == TEXT


def test_credits_among_bare_amounts_are_asked_about():
    cells = ["4.20", "50.00 CR"]
    [asked] = fitted(cells).ambiguities
    assert [loaded(cells, **option)[1][1] for option in asked.options.values()] == ["50.00 CR", 50, -50]
    assert verdict("50.00 CR", decimal(18, 2)) == "plan"
