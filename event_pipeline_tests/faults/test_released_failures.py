"""What the first release failed or missed is picked up after the upgrade."""

from event_pipeline.core import ingest
from event_pipeline.core.failures import retries
from event_pipeline.core.intake import discovery
from event_pipeline.core.run import run_batch
from event_pipeline.core.views.receipts import recent_receipts
from event_pipeline.ledger import batches
from event_pipeline_tests.homes import TABLE
from event_pipeline_tests.release import written_by_release

BUG_AT_LOAD = """
from event_pipeline.workflow.table_write import TableWrite
home.load("a.csv", sales(1, 2))
assert home.send("broken.csv", bytes(range(256))).status == "failed"
held = home.send("b.csv", sales(3, 2, ",iban,courier", ",GB33,Swift"))
TableWrite.stage = lambda *_: None + 1
assert home.approve(held.plan, skips=["iban"])[0].reason.startswith("it could not be processed (TypeError")
"""
OVERWRITE = """
import os
for name, first in (("a", 10), ("b", 20), ("c", 30), ("c", 40)):
    os.utime(home.write(f"{name}.csv", sales(first, 2), home.path / "inbox" / "acme"), (1e9, 1e9))
    home.ingest(home.path / "inbox", partner=None, yes=True)
assert home.column("sale_id") == [30, 31]
"""


def test_a_file_that_a_bug_failed_loads_as_its_reviewer_decided(home):
    written_by_release(home, BUG_AT_LOAD)
    retries.retry_due(home.pipeline.ledger)
    with home.pipeline.ledger.read() as db:
        due = batches.due(db)
    for batch in due:
        run_batch(home.pipeline, batch.key)

    assert [receipt.status for receipt in recent_receipts(home.pipeline.ledger, limit=9)] == [
        "loaded",
        "failed",
        "loaded",
    ]
    assert home.column("courier") == [None, None, "Swift", "Swift"] and "iban" not in home.types()


def test_only_the_overwrite_that_it_missed_is_a_new_delivery(home):
    home.configure(
        feeds=[{"name": "inbox", "sources": ["inbox"], "table": TABLE}], tables={TABLE: {"mode": "snapshot"}}
    )
    written_by_release(home, OVERWRITE)
    [feed] = home.pipeline.settings.feeds
    found = discovery.watch(home.pipeline, feed, feed.sources[0])
    [receipt] = ingest.run_intake(home.pipeline, found)

    assert receipt.file.endswith("c.csv") and home.column("sale_id") == [40, 41]
