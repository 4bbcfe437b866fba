import pytest

from event_pipeline_tests.iceberg.tables import lake_in


@pytest.fixture
def lake(tmp_path):
    return lake_in(tmp_path)
