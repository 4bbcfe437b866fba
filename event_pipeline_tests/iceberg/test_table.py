import pytest

from event_pipeline.errors import PipelineError
from event_pipeline.schema.changes import AddColumn
from event_pipeline.schema.types import LONG, TEXT, Column
from event_pipeline_tests.iceberg.tables import create, list_of, load, struct


@pytest.fixture
def table(lake):
    load(lake, create(a=LONG), [{"a": n, "_file_id": file_id} for n, file_id in enumerate([1, 1, 3])])
    return load(lake, [AddColumn(column=Column(name="b", type=TEXT))], [{"a": 3, "b": "x", "_file_id": 5}])


def rows(batches):
    return [row for batch in batches for row in batch.to_pylist()]


def test_data_files_are_pruned_by_bounds(table):
    assert [len(table.data_files(ids)) for ids in (None, [], [2], [4], [1, 5])] == [2, 0, 1, 0, 2]


def test_batches_hold_just_the_named_files_and_columns(table):
    assert rows(table.batches(["b", "a"], [3, 5])) == [{"b": None, "a": 2}, {"b": "x", "a": 3}]
    assert all(batch.schema == table.arrow_schema for batch in table.batches())


def test_a_column_that_a_file_lacks_is_null_in_each_row(table):
    assert rows(table.batches(["b"])) == [{"b": None}] * 3 + [{"b": "x"}]


def test_rows_by_file(table):
    assert table.rows_by_file([1, 2, 5]) == {1: 2, 5: 1}


def test_an_unknown_snapshot_is_named(table):
    with pytest.raises(PipelineError, match="no snapshot 42"):
        table.data_files(snapshot_id=42)


def test_lists_stay_aligned_over_several_batches(lake):
    written = [{"v": [{"n": n}] * (n % 3) if n % 5 else None} for n in range(70_000)]
    batches = list(load(lake, create(v=list_of(struct(n=LONG))), written).batches(["v"]))
    assert len(batches) > 1
    assert rows(batches) == written
