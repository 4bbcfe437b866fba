"""A local file that is overwritten while it waits in a batch."""

from event_pipeline.core.failures.retries import retry_due
from event_pipeline.core.intake import arrivals
from event_pipeline_tests.homes import sales


def test_its_receipt_says_so_and_gives_way_to_the_new_version(home, monkeypatch):
    home.load("first.csv", sales(1, 5))
    fetch = arrivals._fetch
    with monkeypatch.context() as patched:
        patched.setattr(arrivals, "_fetch", lambda *given: home.write("a.csv", sales(20, 7)) and fetch(*given))
        old = home.send("a.csv", sales(10, 5))
    assert old.status == "failed" and "changed after it was found" in old.reason and "the sensor" in old.reason

    new = home.send("a.csv", sales(20, 7))
    retry_due(home.pipeline.ledger, at_once=True)

    assert (new.status, home.receipt(old).status) == ("loaded", "rejected")
    assert f"File {new.id} is its newer version" in home.receipt(old).reason
    assert home.verify().faults == [] and len(home.rows()) == 12
