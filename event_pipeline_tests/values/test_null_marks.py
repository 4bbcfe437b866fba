from datetime import date

import pytest

from event_pipeline_tests.values.columns import fitted, loaded

MARKS = ["NULL", "\\N", " n/a ", "NA", "#N/A", "#DIV/0!", "#WERT!", "-", "—", "0000-00-00 00:00:00", "00.00.0000"]


@pytest.mark.parametrize(("cell", "value"), [("-7", -7), ("2025-04-03", date(2025, 4, 3)), ("true", True)])
def test_marks_among_typed_values_are_null(cell, value):
    cells = [cell, *MARKS] * 30
    assert loaded(cells)[1] == [value, *[None] * len(MARKS)] * 30
    assert fitted(cells).nulled == 30 * len(MARKS)


@pytest.mark.parametrize("cells", [["NA", "ZA"], ["NA", "-"], ["1", "NULL", "TBD"], ["00000000", "12345678"]])
def test_in_text_they_stay_words(cells):
    assert loaded(cells) == ("text", cells)
    assert not fitted(cells).nulled


def test_marks_inside_nested_values_are_null():
    cells = [{"sizes": ["1", "N/A"], "country": "NA"}, {"sizes": ["-"], "country": "ZA"}]
    assert loaded(cells)[1] == [{"sizes": [1, None], "country": "NA"}, {"sizes": [None], "country": "ZA"}]
    assert fitted(cells).nulled == 2
