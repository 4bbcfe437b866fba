import importlib
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import event_pipeline
from event_pipeline.errors import PipelineError
from event_pipeline.ledger import files
from event_pipeline.ledger.database import VERSION_TABLE, Ledger
from event_pipeline.ledger.tables import metadata
from event_pipeline_tests.homes import sales


@pytest.mark.both_ledgers
def test_the_migrations_build_the_tables_that_the_code_uses(home):
    # Importing a module adds its tables to the metadata.
    root = Path(event_pipeline.__file__).parent
    for path in root.rglob("*.py"):
        if "sa.Table(" in path.read_text():
            importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))

    with home.pipeline.ledger.read() as db:
        context = MigrationContext.configure(db, opts={"version_table": VERSION_TABLE})
        differences = compare_metadata(context, metadata)

    # The catalog may share the database.
    assert [each for each in differences if "iceberg" not in str(each)] == []


def test_a_ledger_from_a_later_release_is_refused(tmp_path):
    with Ledger(None, tmp_path).write() as db:
        db.execute(sa.text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))

    with pytest.raises(PipelineError, match="newer event-pipeline"):
        Ledger(None, tmp_path)


@pytest.mark.both_ledgers
def test_a_stale_record_is_not_saved(home):
    home.send("a.csv", sales(1, 1))
    with home.pipeline.ledger.write() as db:
        [file] = files.find(db)

        assert len(files.save(db, [file.replace(reason="first")])) == 1
        assert files.save(db, [file.replace(reason="second\0")]) == []
        assert files.find(db)[0].reason == "first"
