import multiprocessing
from urllib.parse import quote

import pytest

from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.catalog import Lake
from event_pipeline.iceberg.errors import CommitConflict
from event_pipeline.schema.types import LINEAGE, LONG
from event_pipeline_tests.iceberg.tables import NAME, agreed_rows, create, lake_in, load, write


def test_the_catalog_opens_on_first_use(tmp_path):
    lake = lake_in(tmp_path / "state")
    assert not list(tmp_path.iterdir())
    assert lake.open(NAME) is None


@pytest.mark.parametrize("as_uri", [False, True])
@pytest.mark.parametrize("name", ["my Bär's home", "a#b 100%", "a%20b", "x=1 [2]?"])
def test_folders_may_have_any_name(tmp_path, name, as_uri):
    folder = tmp_path / name
    warehouse = folder.as_uri() if as_uri else str(folder)
    lake = Lake({"type": "sql", "uri": f"sqlite:///{quote(str(folder))}/catalog.db", "warehouse": warehouse})
    load(lake, create(a=LONG), [{"a": 1}])
    assert agreed_rows(load(lake, [], [{"a": 2}])) == [{"a": 1}, {"a": 2}]
    assert list(tmp_path.iterdir()) == [folder]


def test_a_missing_table_is_named(lake):
    with pytest.raises(PipelineError, match=r"no table shop\.items"):
        lake.begin(NAME, [])


def test_a_damaged_catalog_gives_a_message(lake, tmp_path):
    (tmp_path / "catalog.db").write_text("not a database " * 100)
    with pytest.raises(PipelineError, match="catalog cannot be used"):
        lake.open(NAME)


def test_a_table_may_have_its_own_lineage(lake):
    commit = lake.begin(NAME, create(a=LONG), lineage=LINEAGE[-2:])
    assert commit.commit("made").arrow_schema.names == ["a", "_file_id", "_row_key"]


def count_up(folder, start):
    lake, landed = lake_in(folder), 0
    start.wait()
    while landed < 4:
        try:
            commit = lake.begin(NAME, [] if lake.open(NAME) else create(a=LONG))
            number = int(commit.base_marker or 0) + 1
            commit.add(write(commit, [{"a": number, "_row_key": number}]))
            commit.commit(str(number))
            landed += 1
        except CommitConflict:
            continue


def test_processes_that_start_together_take_turns(tmp_path):
    context = multiprocessing.get_context("spawn")
    start = context.Barrier(3)
    processes = [context.Process(target=count_up, args=(tmp_path, start)) for _ in range(3)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0, 0]
    assert agreed_rows(lake_in(tmp_path).open(NAME)) == [{"a": number} for number in range(1, 13)]
