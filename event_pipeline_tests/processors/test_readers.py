import gzip
import traceback

import pytest

from event_pipeline.core.read import reader_processors
from event_pipeline.errors import PipelineError
from event_pipeline.processors.records import ProcessorBug
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.processors.samples import Pairs

PAIRS = {"use": "event_pipeline_tests.processors.samples:Pairs", "feed": "inbox"}
LINES = "sale_id=1 item=jug price=2.50 sold_on=2025-03-14\nsale_id=2 item=mug price=3.25 sold_on=2025-03-15\n"


def test_records_load_beside_other_files_and_an_exception_fails_its_file_alone(home):
    home.configure(processors={"pairs": PAIRS})
    home.load("first.csv", sales(10, 3))
    given = {"a.LOG.gz": gzip.compress(LINES.encode()), "b.log": "no pairs", "c.csv": sales(20, 1), "d.log": "\n"}
    receipts = home.ingest(*(home.write(*each) for each in given.items()), yes=True)
    assert [receipt.status for receipt in receipts] == ["loaded", "failed", "loaded", "failed"]
    assert "the processor pairs could not read it (ValueError" in receipts[1].reason
    assert [(row["item"], str(row["price"]), row["_line"]) for row in home.rows()[3:5]] == [
        ("jug", "2.50", 1),
        ("mug", "3.25", 2),
    ]


def test_a_rebuild_reads_as_the_first_load_did_or_not_at_all(home, monkeypatch):
    home.configure(processors={"pairs": PAIRS | {"files": "*.txt", "properties": {"sign": "~", "token": "hush"}}})
    home.load("a.txt", LINES.replace("=", "~"))
    assert not any(b"hush" in path.read_bytes() for path in home.pipeline.settings.state.glob("ledger.db*"))
    home.configure(processors={})
    reader_processors._slot.cache_clear()
    home.approve(home.retire(TABLE, "price"))
    assert home.column("item") == ["jug", "mug"]

    real = Pairs.read
    monkeypatch.setattr(Pairs, "read", lambda *given: (record | {"item": "other"} for record in real(*given)))
    reader_processors._slot.cache_clear()
    with pytest.raises(PipelineError, match="no longer gives the records"):
        home.approve(home.retire(TABLE, "sold_on"))


def test_a_readers_bug_is_not_the_files_fault_and_its_traceback_has_no_secret(home, monkeypatch):
    def slip(self, *_):
        raise KeyError(self.token.get_secret_value())

    home.configure(processors={"pairs": PAIRS | {"properties": {"token": "hush"}}})
    reader_processors._slot.cache_clear()
    with monkeypatch.context() as patch, pytest.raises(ProcessorBug) as raised:
        patch.setattr(Pairs, "read", slip)
        home.send("a.log", LINES)

    shown = "".join(traceback.format_exception(raised.value))
    assert "in slip" in shown and "the processor pairs raised KeyError" in shown and "hush" not in shown
    assert [receipt.status for receipt in home.ingest(home.drop / "a.log", yes=True)] == ["loaded"]
