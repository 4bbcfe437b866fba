import pytest

from event_pipeline.errors import PipelineError
from event_pipeline.schema.types import TEXT, TIMESTAMPTZ, decimal, parse_type


@pytest.mark.parametrize(
    ("text", "expected"), [(" Text ", TEXT), ("timestamptz", TIMESTAMPTZ), ("DECIMAL(38, 38)", decimal(38, 38))]
)
def test_types_are_read_as_typed_and_as_shown(text, expected):
    assert parse_type(text) == parse_type(str(expected)) == expected


@pytest.mark.parametrize("text", ["", "int", "list", "decimal", "decimal(0,0)", "decimal(39,2)", "decimal(2,3)"])
def test_other_words_are_refused(text):
    with pytest.raises(PipelineError, match="is not a type"):
        parse_type(text)
