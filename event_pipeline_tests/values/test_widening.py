import pytest

from event_pipeline.schema.types import DOUBLE, LONG, TEXT, decimal
from event_pipeline_tests.values.columns import fitted


@pytest.mark.parametrize(
    ("wanted", "cell", "widened"),
    [
        (decimal(38, 2), "1.2345", decimal(38, 4)),
        (LONG, "0.1234567890123456789012", decimal(38, 22)),
        (LONG, "0.00012345678901234567", DOUBLE),
        (decimal(38, 10), "1" * 30, TEXT),
    ],
)
def test_whole_digits_are_given_up_before_the_column_turns_to_text(wanted, cell, widened):
    assert fitted([cell], wanted).type == widened
