"""A long history of schemas is read and committed as pyiceberg itself would, with less work."""

import gzip
from pathlib import Path

import pytest
from pyiceberg.exceptions import ValidationError
from pyiceberg.table.metadata import TableMetadataUtil
from pyiceberg.table.update import SetCurrentSchemaUpdate
from pyiceberg.types import NestedField

from event_pipeline.iceberg import earlier_schemas
from event_pipeline.iceberg.snapshots import commit_updates
from event_pipeline.schema.changes import AddColumn
from event_pipeline.schema.types import LONG, TEXT, TIMESTAMPTZ, Column, ColumnType, decimal
from event_pipeline_tests.iceberg.tables import NAME, agreed_rows, create, load, struct

KINDS = [TEXT, decimal(9, 2), TIMESTAMPTZ, struct(x=LONG, y=TEXT), ColumnType(kind="list", item=LONG)] * 2


def add(lake, name, kind=LONG):
    return load(lake, [AddColumn(column=Column(name=name, type=kind, doc=f"Its {name}, é."))], [{"a": 1}])


@pytest.fixture
def grown(lake):
    load(lake, create(a=LONG), [{"a": 1}])
    return [add(lake, f"c{number}", kind) for number, kind in enumerate(KINDS)][-1]


def text_of(table):
    return Path(table.metadata_location.removeprefix("file://")).read_text()


def test_every_schema_is_kept_and_read_as_pyiceberg_reads_it(lake, grown):
    ours = lake.open(NAME).iceberg
    theirs = TableMetadataUtil.parse_raw(text_of(ours))
    assert ours.metadata.model_dump_json() == theirs.model_dump_json() == grown.iceberg.metadata.model_dump_json()
    assert [schema.schema_id for schema in theirs.schemas] == list(range(11))
    assert ours.metadata.schemas[0].fields[0] is ours.metadata.schemas[-1].fields[0]
    assert len(agreed_rows(grown)) == 11


def test_a_commit_builds_and_copies_no_field_of_an_earlier_schema(lake, grown, monkeypatch):
    lake.open(NAME)
    made, build, copy = [], NestedField.__init__, NestedField.__deepcopy__
    monkeypatch.setattr(
        NestedField, "__init__", lambda *given, **named: build(*given, **named) or made.append(given[0])
    )
    monkeypatch.setattr(NestedField, "__deepcopy__", lambda *given: made.append(given[0]) or copy(*given))
    add(lake, "last")
    assert 0 < [field.name for field in made].count("a") < 5


def test_an_earlier_schema_can_become_the_current_one_again(lake, grown):
    commit_updates(grown.iceberg, (SetCurrentSchemaUpdate(schema_id=3),))
    metadata = TableMetadataUtil.parse_raw(text_of(lake.open(NAME).iceberg))
    assert (metadata.current_schema_id, len(metadata.schemas)) == (3, 11)


def test_another_engines_compressed_metadata_is_read(lake, grown, tmp_path):
    (path := tmp_path / "00001-a.gz.metadata.json").write_bytes(gzip.compress(text_of(grown.iceberg).encode()))
    lake.catalog.register_table(f"{NAME}_copy", path.as_uri())
    assert lake.catalog.load_table(f"{NAME}_copy").metadata == grown.iceberg.metadata


def test_damaged_metadata_gets_pyicebergs_own_error(grown):
    with pytest.raises(ValidationError):
        earlier_schemas.parsed(text_of(grown.iceberg)[:-20])
