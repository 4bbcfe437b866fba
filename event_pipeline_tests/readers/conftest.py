from functools import partial

import pytest

from event_pipeline_tests.readers.outcome import read_content


@pytest.fixture
def read(tmp_path):
    return partial(read_content, tmp_path / "blob")
