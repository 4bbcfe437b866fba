import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from event_pipeline.ledger import files
from event_pipeline.ledger.database import MIGRATIONS, Ledger
from event_pipeline.ledger.file_record import Cause

HASH = "ab" * 32
REASONS = [
    ("rejected", "its partner is being forgotten.", Cause.BEING_FORGOTTEN, None),
    ("rejected", "a reviewer wrote: by no fault of the file", None, None),
    ("failed", "it could not be processed (KeyError: 1).", Cause.OUR_BUG, None),
    (
        "failed",
        "the bytes of a.csv are missing from the archive (x), by no fault of the file.",
        Cause.OWN_COPY_DAMAGED,
        None,
    ),
    ("failed", f"The copy is missing (ab/{HASH}), so nothing that needs it was done.", Cause.NEEDED_COPY_DAMAGED, HASH),
    ("failed", "it is empty.", None, None),
]


def test_causes_are_taken_from_the_words_of_stored_reasons(tmp_path):
    engine, config = sa.create_engine(f"sqlite:///{tmp_path}/ledger.db"), Config()
    config.set_main_option("script_location", str(MIGRATIONS))
    with engine.begin() as db:
        config.attributes["connection"] = db
        command.upgrade(config, "0001")
        stored = sa.Table("files", sa.MetaData(), autoload_with=db)
        blanks = {str: "", int: 0}
        needed = [column for column in stored.c if not (column.nullable or column.primary_key)]
        row = {column.name: blanks.get(column.type.python_type, sa.func.now()) for column in needed}
        for state, reason, *_ in REASONS:
            db.execute(stored.insert().values(row | {"state": state, "reason": reason}))
    engine.dispose()

    with Ledger(None, tmp_path).read() as db:
        assert [(file.cause, file.awaited_content) for file in files.find(db)] == [each[2:] for each in REASONS]
