from datetime import time

from event_pipeline.integrations.snowflake.names import target_of
from event_pipeline.integrations.snowflake.sync import due, sync
from event_pipeline.ledger.database import now
from event_pipeline_tests.homes import TABLE
from event_pipeline_tests.integrations.snowflake.copies import ask
from event_pipeline_tests.other_writer import OtherWriter


def test_a_copy_follows_another_engines_rows_and_holds_times(copying):
    home, target = copying, target_of(copying.pipeline.settings, TABLE)
    home.load("a.csv", "who,starts\nann,09:30:00\nbob,10:00:00\n")
    sync(home.pipeline, TABLE)
    other = OtherWriter(home)

    for change in (lambda: other.insert(who="cy"), lambda: other.update("who = 'ann'", starts="11:00:00")):
        assert not due(home.pipeline, target, now())
        change()
        assert due(home.pipeline, target, now()) and sync(home.pipeline, TABLE).how == "copied"
    home.load("b.csv", "who,starts\ndee,12:00:00\n")

    assert sync(home.pipeline, TABLE).how == "merged"
    rows = ask(home, f"SELECT WHO, STARTS FROM {target.name} ORDER BY WHO")
    assert rows == [("ann", time(11)), ("bob", time(10)), ("cy", None), ("dee", time(12))]
