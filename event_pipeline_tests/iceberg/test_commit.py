from decimal import Decimal

import pyarrow.compute as pc
import pytest

from event_pipeline.iceberg.errors import CommitConflict
from event_pipeline.iceberg.marks import MARKER
from event_pipeline.schema.changes import AddColumn, PromoteColumn, RebuildColumn, RenameColumn
from event_pipeline.schema.types import LONG, TEXT, Column, decimal
from event_pipeline_tests.iceberg.tables import NAME, agreed_rows, create, load, write

ADD_B = AddColumn(column=Column(name="b", type=TEXT))


def rows_of(*file_ids):
    return [{"a": file_id, "_file_id": file_id} for file_id in file_ids]


def values(table):
    return [row["a"] for row in agreed_rows(table)]


def stored(folder):
    return set(folder.rglob("*.parquet"))


def test_no_table_exists_until_the_commit(lake):
    commit = lake.begin(NAME, create(a=LONG))
    commit.add(write(commit, rows_of(1)))
    assert (lake.open(NAME), commit.base_marker) == (None, None)
    table = commit.commit("first")
    assert lake.open(NAME).metadata_location == table.metadata_location
    assert lake.begin(NAME, []).base_marker == "first"


def test_everything_lands_in_one_catalog_commit_and_one_snapshot(lake):
    before = load(lake, create(a=LONG), rows_of(1, 2))
    commit = lake.begin(NAME, [ADD_B])
    commit.remove_files([1])
    commit.add(write(commit, [{"a": 3, "b": "x"}]))
    assert lake.open(NAME).metadata_location == before.metadata_location
    commit.commit("second")
    table = lake.open(NAME)
    snapshot = table.iceberg.current_snapshot()
    assert [entry.metadata_file for entry in table.iceberg.metadata.metadata_log] == [before.metadata_location]
    assert snapshot.parent_snapshot_id == before.snapshot_id
    assert snapshot.schema_id == table.iceberg.schema().schema_id != before.iceberg.schema().schema_id
    assert table.marker == snapshot.summary[MARKER] == "second"
    assert agreed_rows(table) == [{"a": 2, "b": None}, {"a": 3, "b": "x"}]
    assert table.data_files(snapshot_id=before.snapshot_id) == before.data_files()


def test_a_commit_without_rows_makes_a_snapshot(lake):
    first = lake.begin(NAME, create(a=LONG)).commit("1")
    second = lake.begin(NAME, []).commit("2")
    assert len({None, first.snapshot_id, second.snapshot_id}) == 3
    assert agreed_rows(second) == []


@pytest.mark.parametrize("exists", [False, True])
def test_the_loser_of_a_race_changes_nothing(lake, tmp_path, exists):
    if exists:
        load(lake, create(a=LONG), [])
    loser = lake.begin(NAME, [ADD_B] if exists else create(a=LONG))
    winner = load(lake, [] if exists else create(a=LONG), rows_of(1), marker="winner")
    files = stored(tmp_path)
    loser.add(write(loser, rows_of(2)))
    with pytest.raises(CommitConflict):
        loser.commit("loser")
    loser.abandon()
    assert lake.open(NAME).metadata_location == winner.metadata_location
    assert (stored(tmp_path), values(winner)) == (files, [1])


def test_a_schema_change_by_another_tool_is_a_conflict(lake):
    table = load(lake, create(a=LONG), [])
    commit = lake.begin(NAME, [])
    table.iceberg.update_schema().rename_column("a", "z").commit()
    with pytest.raises(CommitConflict):
        commit.commit("late")


def test_files_outlive_a_commit_whose_answer_was_lost(lake, monkeypatch):
    commit_table = lake.catalog.commit_table

    def lose_answer(*arguments):
        commit_table(*arguments)
        raise TimeoutError

    monkeypatch.setattr(lake.catalog, "commit_table", lose_answer)
    commit = lake.begin(NAME, create(a=LONG))
    commit.add(write(commit, rows_of(1)))
    with pytest.raises(TimeoutError):
        commit.commit("unsure")
    commit.abandon()
    assert (lake.open(NAME).marker, values(lake.open(NAME))) == ("unsure", [1])


def test_whole_data_files_are_removed_without_being_read(lake, tmp_path):
    load(lake, create(a=LONG), rows_of(1, 2, 3))
    [first] = stored(tmp_path)
    load(lake, [], rows_of(4))
    first.unlink()
    commit = lake.begin(NAME, [])
    commit.remove_files([1, 2, 3])
    assert values(commit.commit("removed")) == [4]


def test_ids_inside_the_bounds_but_absent_rewrite_nothing(lake):
    before = load(lake, create(a=LONG), rows_of(1, 3))
    commit = lake.begin(NAME, [])
    commit.remove_files([2])
    commit.rewrite(before.data_files()[0], lambda batch: pc.equal(batch["_partner"], "null here"))
    assert commit.commit("same").data_files() == before.data_files()


def test_removals_add_up_and_spare_rows_added_in_the_commit(lake, tmp_path):
    [data_file] = load(lake, create(a=LONG), rows_of(1, 2, 3, 4)).data_files()
    commit = lake.begin(NAME, [])
    commit.add(write(commit, [{"a": 10, "_file_id": 1}]))
    commit.remove_files([1])
    commit.remove_files([3])
    commit.rewrite(data_file, lambda batch: pc.not_equal(batch["a"], 4))
    assert values(commit.commit("replaced")) == [2, 10]
    assert len(stored(tmp_path)) == 3


def test_removing_every_row_leaves_a_table_that_can_be_filled_again(lake):
    load(lake, create(a=LONG), rows_of(1, 3))
    commit = lake.begin(NAME, [])
    commit.remove_files([1, 3])
    assert values(commit.commit("empty")) == []
    assert values(load(lake, [], rows_of(1))) == [1]


def test_kept_rows_are_written_in_the_new_schema(lake):
    kept = {"a": Decimal("1.5"), "b": 7, "_file_id": 2}
    load(lake, create(a=decimal(3, 1), b=LONG), [kept | {"_file_id": 1}, kept])
    changes = [
        PromoteColumn(name="a", old=decimal(3, 1), new=decimal(30, 1)),
        RenameColumn(name="a", new_name="z"),
        RebuildColumn(name="b", old=LONG, new=TEXT),
    ]
    commit = lake.begin(NAME, changes)
    commit.remove_files([1])
    assert agreed_rows(commit.commit("rewritten")) == [{"z": Decimal("1.5"), "b": None}]


def test_files_of_a_crashed_commit_are_added_once(lake):
    [data_file] = write(lake.begin(NAME, create(a=LONG)), rows_of(1, 2))
    for changes in (create(a=LONG), []):
        commit = lake.begin(NAME, changes)
        commit.add_paths([data_file.file_path] * 2)
        table = commit.commit("recovered")
        assert values(table) == [1, 2]
    assert table.data_files()[0].lower_bounds == data_file.lower_bounds


def test_a_held_file_that_is_added_again_outlives_the_removal_of_its_rows(lake):
    files = load(lake, create(a=LONG), rows_of(1, 2)).data_files()
    commit = lake.begin(NAME, [])
    commit.add(files)
    commit.remove_files([1])
    assert values(commit.commit("again")) == [1, 2]


def test_a_file_whose_field_ids_went_to_other_columns_is_refused(lake):
    load(lake, create(a=LONG), [])
    files = write(lake.begin(NAME, [ADD_B]), [{"b": "not for c"}])
    load(lake, [AddColumn(column=Column(name="c", type=TEXT))], [])
    with pytest.raises(CommitConflict, match="never had"):
        lake.begin(NAME, [ADD_B]).add(files)


def test_manifests_are_merged_and_old_metadata_is_deleted(lake, tmp_path):
    load(lake, create(a=LONG), [])
    for number in range(55):
        table = load(lake, [], rows_of(number))
    assert len(table.iceberg.current_snapshot().manifests(table.iceberg.io)) < 32
    assert len(list(tmp_path.rglob("*.metadata.json"))) == 51
    commit = lake.begin(NAME, [])
    commit.remove_files([7])
    assert values(commit.commit("removed")) == [number for number in range(55) if number != 7]
