import hashlib
import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from event_pipeline.cli.main import main
from event_pipeline.core.repair import replay_runner
from event_pipeline.errors import PipelineError
from event_pipeline.ops.verify import runner
from event_pipeline.plans.mapping import Fix
from event_pipeline_tests.faults.scenarios import with_bad_row
from event_pipeline_tests.homes import TABLE, sales


def damage(home, text):
    """What is left reads well, and has fewer rows."""
    copy = Path(home.pipeline.archive.location(hashlib.sha256(text.encode()).hexdigest()))
    copy.write_text("".join(text.splitlines(keepends=True)[:4]))
    return copy


def repair(home):
    return runner.repair(home.pipeline, deep=True)


@pytest.mark.parametrize("settings", [{}, {"mode": "upsert", "key": ["sale_id"]}], ids=["auto", "upsert"])
def test_no_preview_or_replay_reads_a_damaged_copy(home, settings):
    home.configure(tables={TABLE: settings})
    home.load("first.csv", sales(100, 3))
    home.load("a.csv", text := with_bad_row(1, 8))
    before = home.rows()
    damage(home, text)
    with pytest.raises(PipelineError, match=r"a\.csv is corrupt .*archive/"):
        home.remap(TABLE, "acme", skip=["item"])
    with pytest.raises(PipelineError, match=r"a\.csv is corrupt .*archive/"):
        replay_runner.replay(home.pipeline, TABLE, [Fix(source="price", old="x", new="1")])
    assert home.rows() == before


def test_an_upsert_does_not_replay_a_damaged_copy(home):
    home.configure(tables={TABLE: {"mode": "upsert", "key": ["sale_id"]}})
    home.load("a.csv", text := sales(1, 8))
    later = home.load("b.csv", sales(7, 4))
    plan, before = home.unload(later).id, home.rows()
    damage(home, text)
    with pytest.raises(PipelineError, match=r"a\.csv"):
        home.approve(plan)
    assert home.rows() == before
    assert home.pending() == [plan]

    assert home.send("again.csv", text, partner="other").status != "failed"
    home.approve(plan)
    assert home.column("sale_id")[:8] == list(range(1, 9))


def test_a_held_file_with_a_damaged_copy_fails_alone_and_goes_on_once_it_is_whole(home):
    home.load("a.csv", sales(1, 5))
    held = home.send("b.csv", text := sales(6, 8, ",iban,courier", ",GB1,Swift"))
    Path(held.file).unlink()
    copy = damage(home, text)
    with pytest.raises(PipelineError, match=r"b\.csv.*by no fault of the file"):
        home.approve(held.plan, skip=["iban"])
    [receipt] = home.approve(held.plan)
    assert (receipt.status, len(home.rows())) == ("failed", 5)
    home.load("c.csv", sales(20, 2))

    copy.write_text(text)
    assert not repair(home).findings
    assert home.column("courier").count("Swift") == 8


def test_a_held_file_with_a_damaged_copy_is_fetched_again(home):
    held = home.send("a.csv", text := sales(1, 8))
    damage(home, text)
    assert [receipt.rows.loaded for receipt in home.approve(held.plan)] == [8]


def test_ingesting_it_again_heals_the_copy_of_a_file_that_failed_for_it(home):
    held = home.send("a.csv", text := sales(1, 8))
    (path := Path(held.file)).rename(away := path.with_name("away"))
    damage(home, text)
    assert [receipt.status for receipt in home.approve(held.plan)] == ["failed"]
    away.rename(path)
    assert [receipt.rows.loaded for receipt in home.ingest(path, yes=True)] == [8]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", sales(20, 8)), ("b.csv", sales(1, 8).replace(",", ";"))],
    ids=["the same name", "the same rows"],
)
@pytest.mark.parametrize("way_out", ["restore", "unload"])
def test_a_file_compared_with_a_damaged_copy_is_not_blamed(home, name, content, way_out):
    old = home.load("a.csv", text := sales(1, 8))
    copy = damage(home, text)
    waiting, unrelated = home.ingest(home.write(name, content), home.write("z.csv", sales(90, 3)), yes=True)
    assert re.search(rf"copy of \S*a\.csv is corrupt .*--deep --repair.* unload {old.id}$", waiting.reason)
    assert (waiting.status, unrelated.status) == ("failed", "loaded")
    home.load("later.csv", sales(70, 3), partner="bob")

    copy.write_text(text) if way_out == "restore" else home.approve(home.unload(old))
    assert not repair(home).faults
    assert home.receipt(waiting).status in ("loaded", "duplicate", "held")


def test_damaged_files_that_need_each_other_are_unloaded_together(home):
    home.configure(tables={TABLE: {"mode": "upsert", "key": ["sale_id"]}})
    texts = [sales(1, 8), sales(7, 8), sales(14, 8)]
    first, *_ = [home.load(f"{n}.csv", text) for n, text in enumerate(texts)]
    damage(home, texts[0]), damage(home, texts[1])
    with pytest.raises(PipelineError, match=r"unload 1 2$"):
        home.approve(home.unload(first))

    planned = CliRunner().invoke(main, ["unload", "1", "2", "--json"], env={"EVENT_PIPELINE_HOME": str(home.path)})
    home.approve(json.loads(planned.stdout)["id"])

    report = runner.verify(home.pipeline, deep=True)
    assert (home.column("sale_id"), report.faults, len(report.findings)) == (list(range(14, 22)), [], 2)
