import errno

import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.exceptions import CommitFailedException, CommitStateUnknownException
from pyiceberg.io.pyarrow import PyArrowFile

from event_pipeline.archive.local import Archive
from event_pipeline.core.commit.recovery import recover
from event_pipeline.iceberg.connection import CatalogUnavailable
from event_pipeline.iceberg.table import LakeTable
from event_pipeline_tests.faults import scenarios
from event_pipeline_tests.faults.scenarios import checkpoint, outcome
from event_pipeline_tests.homes import TABLE, sales

COMMIT = SqlCatalog.commit_table


def rehearse(home, scenario):
    run = scenario(home)
    rewind = checkpoint(home)
    run()
    return run, rewind, outcome(home)


@pytest.mark.parametrize("scenario", [scenarios.load, scenarios.remap])
@pytest.mark.parametrize("namespace", ["shop", "shop_quarantine"])
def test_a_commit_whose_outcome_is_unknown_counts_once(home, monkeypatch, scenario, namespace):
    run, rewind, expected = rehearse(home, scenario)

    for lands in ("at once", "never", "before the next run", "during the next run"):
        rewind()
        sent = []

        def timing_out(catalog, table, *rest, lands=lands, sent=sent):
            if table.name()[0] != namespace:
                return COMMIT(catalog, table, *rest)
            sent.append(lambda: COMMIT(catalog, table, *rest))
            if lands == "at once":
                sent.pop()()
            raise CommitStateUnknownException("504")

        def overtaken(catalog, table, *rest, lands=lands, sent=sent):
            if sent and lands == "during the next run" and table.name()[0] == namespace:
                sent.pop()()
            return COMMIT(catalog, table, *rest)

        monkeypatch.setattr(SqlCatalog, "commit_table", timing_out)
        with pytest.raises(CatalogUnavailable, match="504"):
            run()
        if lands == "before the next run":
            if namespace == "shop":
                recover(home.pipeline.ledger, home.pipeline.lake, TABLE)  # which gives it up for lost
            sent.pop()()
        monkeypatch.setattr(SqlCatalog, "commit_table", overtaken)
        run()

        if lands == "never":
            with pytest.raises(CommitFailedException):
                sent.pop()()
        assert not sent and outcome(home) == expected, lands


def test_a_commit_that_landed_but_was_refused_when_its_client_retried_counts_once(home, monkeypatch):
    run, rewind, expected = rehearse(home, scenarios.load)
    rewind()

    def retried(*request):
        monkeypatch.setattr(SqlCatalog, "commit_table", COMMIT)
        COMMIT(*request)
        return COMMIT(*request)

    monkeypatch.setattr(SqlCatalog, "commit_table", retried)
    run()

    assert outcome(home) == expected


@pytest.mark.parametrize(("owner", "call"), [(Archive, "path"), (PyArrowFile, "open"), (LakeTable, "read")])
def test_a_store_that_cannot_be_read_fails_the_run_and_not_the_file(home, monkeypatch, owner, call):
    run, rewind, expected = rehearse(home, scenarios.upsert)
    rewind()

    def broken(*_, **__):
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch, pytest.raises(Exception, match="Input/output error"):
        patch.setattr(owner, call, broken)
        run()
    run()

    assert outcome(home) == expected


@pytest.mark.parametrize("later", [sales(4, 6), sales(4, 1), sales(5, 3)], ids=["grows", "shrinks", "same size"])
def test_a_file_that_changes_while_it_is_read_loads_only_as_it_ends_up(home, monkeypatch, later):
    home.load("a.csv", sales(1, 3))
    path, store = home.write("in/b.csv", sales(4, 3)), Archive.store

    class Changing:
        def __init__(self, stream):
            self._stream, self._reads = stream, 0

        def read(self, size):
            self._reads += 1
            if self._reads == 2:
                path.write_text(later)
            return self._stream.read(min(size, 40))

    with monkeypatch.context() as patch:
        patch.setattr(Archive, "store", lambda archive, stream, *rest: store(archive, Changing(stream), *rest))
        [receipt] = home.ingest(path.parent)
    assert (receipt.status, len(home.rows())) == ("failed", 3)
    home.ingest(path.parent)

    assert home.column("sale_id")[3:] == [int(line.split(",")[0]) for line in later.splitlines()[1:]]
    outcome(home)
