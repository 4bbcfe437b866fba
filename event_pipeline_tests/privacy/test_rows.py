import pytest

from event_pipeline.privacy.cells import keys_of_people
from event_pipeline.privacy.names import HiddenNames
from event_pipeline.schema.sketch import Sketch


@pytest.mark.parametrize("row", ["Name,Town,Job", "Full Name,Home Town,Job", "Airport Code,Serving Town,Operator"])
def test_ordinary_headers_over_text_are_shown(row):
    headers, hidden = row.split(","), HiddenNames()
    hidden.add_file(dict.fromkeys(headers, Sketch(values=("Ada Byron", "York"))), in_doubt=False)
    assert not any(map(hidden.hides, headers))


def test_ordinary_keys_are_shown():
    assert not keys_of_people(["First Name", "Last Name", "Zip Code", "Home Town"])
    assert keys_of_people(["Ada Byron", "Byron, Ed", "total"]) == {"Ada Byron", "Byron, Ed"}
