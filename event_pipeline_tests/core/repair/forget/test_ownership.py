"""`forget` under a ledger that does not know all that is stored."""

import gzip
import shutil

import pytest
from pyiceberg.catalog.sql import SqlCatalog

from event_pipeline.archive.local import Archive
from event_pipeline.errors import PipelineError
from event_pipeline.ops.verify import runner
from event_pipeline_tests.clusters import storage_in
from event_pipeline_tests.core.repair.forget.test_forget import MARK, Killed, marked, traces, zipped
from event_pipeline_tests.homes import TABLE, sales


def databases(home, *names):
    home.pipeline.ledger.engine.dispose()
    home.pipeline.lake.catalog.engine.dispose()
    return [path for name in names for path in home.pipeline.settings.state.glob(f"{name}.db*")]


def back_up(home, folder, *names):
    folder.mkdir()
    for path in databases(home, *names):
        shutil.copy(path, folder)
    return folder


def restore(home, folder, *names):
    """With no folder, they are lost."""
    for path in databases(home, *names):
        path.unlink()
    for path in folder.iterdir() if folder else ():
        shutil.copy(path, home.pipeline.settings.state)
    home.configure()


def warehouse(home):
    return {path for path in (home.pipeline.settings.state / "warehouse").rglob("*") if path.is_file()}


def die(*_, **__):
    raise Killed


@pytest.mark.parametrize("where", ["disk", "s3"])
def test_with_the_ledger_lost_the_others_files_are_kept(home, tmp_path, request, where):
    if where == "s3":
        home.configure(storage={"archive": storage_in(request.getfixturevalue("bucket"), "lake")["archive"]})
    home.ingest(home.write("a.zip", zipped(x=sales(1, 3), y=sales(4, 3))), yes=True)
    later = back_up(home, tmp_path / "later", "ledger")
    restore(home, None, "ledger")
    home.load("g.csv", marked(10), partner="gone", table="shop.other")

    plan = home.forget("gone").id
    assert "Kept: 3 archived files that the ledger does not know" in home.plan(plan).notes[-1]
    home.approve(plan)

    assert traces(home) == []
    restore(home, later, "ledger")
    assert not runner.verify(home.pipeline, TABLE, deep=True).findings and len(home.rows()) == 6


@pytest.mark.parametrize("restored", [("ledger",), ("ledger", "catalog")], ids=" and ".join)
@pytest.mark.parametrize("is_lost", [False, True], ids=["older", "lost"])
def test_commits_that_a_later_ledger_knows_are_not_deleted(home, tmp_path, restored, is_lost):
    home.load("g.csv", marked(1), partner="gone")
    older = back_up(home, tmp_path / "older", *restored)
    home.load("a.csv", sales(10, 3))
    later = back_up(home, tmp_path / "later", *restored)
    restore(home, None if is_lost else older, *restored)
    if is_lost:
        held = home.send("h.csv", marked(20), partner="gone")
        if "catalog" in restored:
            home.approve(held.plan)  # a new table in the old one's place
    before = warehouse(home), home.pipeline.archive.contents()

    with pytest.raises(PipelineError, match=r"this ledger .*so nothing was erased"):
        home.forget("gone")

    assert (warehouse(home), home.pipeline.archive.contents()) == before
    restore(home, later, *restored)
    assert not runner.verify(home.pipeline, deep=True).findings


def test_trusting_the_ledger_deletes_what_it_does_not_know(home, tmp_path):
    home.load("a.csv", sales(10, 3))
    home.load("g.csv", marked(1), partner="gone")
    older = back_up(home, tmp_path / "older", "ledger", "catalog")
    home.load("h.csv", marked(20), partner="gone")
    restore(home, older, "ledger", "catalog")

    plan = home.forget("gone", trust_ledger=True).id
    assert "Lost, whoever sent them: 1 archived file" in home.plan(plan).notes[-1]
    home.approve(plan)

    assert traces(home) == [] and not runner.verify(home.pipeline, deep=True).findings


def test_what_a_fetch_that_died_has_stored_is_erased_though_its_source_has_gone(home, monkeypatch):
    home.load("a.csv", sales(1, 3))
    path = home.write("g.zip", zipped(x=marked(10)))
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Archive, "sync_names", die)
        home.ingest(path, partner="gone")
    path.unlink()
    (home.pipeline.settings.state / "archive" / "incoming" / "half").write_text(MARK)
    home.approve(home.forget("gone"))
    assert traces(home) == [] and len(home.pipeline.archive.contents()) == 1


def test_containers_inside_its_files_are_erased_though_nothing_records_them(home):
    home.load("g.zip", zipped(x=gzip.compress(gzip.compress(marked(1).encode()))), partner="gone")
    shutil.rmtree(home.pipeline.settings.state / "archive" / "unannounced")  # the first release kept none
    home.approve(home.forget("gone"))
    assert home.pipeline.archive.contents() == set()


def test_a_first_load_that_died_with_its_metadata_written_is_erased(home, monkeypatch):
    write = SqlCatalog._write_metadata
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(SqlCatalog, "_write_metadata", staticmethod(lambda *a, **k: die(write(*a, **k))))
        home.load("g.csv", marked(1), partner="gone")
    assert any(path.name.endswith(".metadata.json") for path in warehouse(home))
    home.approve(home.forget("gone"))
    assert (traces(home), warehouse(home)) == ([], set())
    assert not runner.repair(home.pipeline).findings


def test_the_ledger_can_be_trusted_after_a_first_forget(home, tmp_path):
    home.load("g.csv", marked(1), partner="gone")
    older = back_up(home, tmp_path / "older", "ledger")
    home.send("h.csv", marked(20), partner="gone", table="shop.other")
    restore(home, older, "ledger")
    home.approve(home.forget("gone"))
    assert traces(home)
    with pytest.raises(PipelineError, match=r"no partner.*--trust-ledger"):
        home.forget("gone")

    home.approve(home.forget("gone", trust_ledger=True))

    assert traces(home) == []
