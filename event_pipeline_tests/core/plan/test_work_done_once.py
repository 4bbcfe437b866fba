"""Counts of work, which stand in for timings, and the cases in which a shortcut must not be taken."""

from collections import Counter

import pytest

from event_pipeline.convert.conversion import Conversion
from event_pipeline.core import run
from event_pipeline.core.intake import arrivals, discovery
from event_pipeline.core.plan import proposals
from event_pipeline.core.read.cache import BoundedCache, kept_by
from event_pipeline.ledger import files
from event_pipeline.values.profiler import ColumnProfiler
from event_pipeline_tests.homes import TABLE, sales


def planned(home, path):
    [batch] = arrivals.register(home.pipeline, discovery.offers_at(home.pipeline, [str(path)], "acme", TABLE)).batches
    run.take_in(home.pipeline, batch)
    proposals.propose_batch(home.pipeline, batch)
    return batch


def test_no_file_is_profiled_twice_although_its_table_changes(home, monkeypatch):
    profiled, finish = Counter(), ColumnProfiler.finish

    def counted(profiler):
        profile = finish(profiler)
        profiled[profile.header] += 1
        return profile

    monkeypatch.setattr(ColumnProfiler, "finish", counted)
    home.write("a.csv", sales(1, 20))
    home.write("b.csv", sales(21, 20, ",colour", ",red"))
    assert [receipt.status for receipt in home.ingest(home.drop, yes=True)] == ["loaded", "loaded"]
    assert (profiled["sale_id"], profiled["colour"]) == (2, 1)


@pytest.mark.parametrize(("room", "casts"), [(1 << 20, 1), (0, 2)])
def test_a_small_file_is_cast_once_if_there_is_room_for_its_rows(home, monkeypatch, room, casts):
    home.load("a.csv", sales(1, 200))
    kept_by(home.pipeline).trials = BoundedCache(room)
    calls, convert = [], Conversion._convert
    monkeypatch.setattr(Conversion, "_convert", lambda *given: calls.append(1) or convert(*given))
    receipt = home.send("b.csv", sales(201, 200) + "401,item 1,oops,2025-03-13\n")
    assert (receipt.rows.read, receipt.rows.loaded, receipt.rows.quarantined) == (201, 200, 1)
    assert home.column("sale_id") == list(range(1, 401))
    assert len(calls) == casts


def test_kept_rows_are_not_used_on_other_terms(home):
    home.load("a.csv", sales(1, 20))
    batch = planned(home, home.write("b.csv", sales(21, 20)))
    with home.pipeline.ledger.write() as db:
        [file] = files.find(db, batch=batch)
        file_format = file.read_spec.file_format.replace(null_words=("item 0",))
        files.save(db, [file.replace(read_spec=file.read_spec.replace(file_format=file_format))])
    run.load(home.pipeline, batch)
    assert home.column("item")[20:22] == [None, "item 1"]


def test_kept_rows_do_not_load_once_their_bytes_are_lost(home):
    home.load("a.csv", sales(1, 20))
    batch = planned(home, home.write("b.csv", sales(21, 20)))
    home.pipeline.archive.erase(home.pipeline.archive.contents())
    (home.drop / "b.csv").unlink()
    run.load(home.pipeline, batch)
    assert len(home.rows()) == 20


def test_of_two_saves_of_one_revision_only_the_first_counts(home):
    home.load("a.csv", sales(1, 5))
    with home.pipeline.ledger.write() as db:
        [file] = files.find(db)
        assert [saved.reason for saved in files.save(db, [file.replace(reason="a"), file.replace(reason="b")])] == ["a"]
        assert files.save(db, [file.replace(reason="c")]) == []
        assert files.find(db)[0].reason == "a"


@pytest.mark.parametrize("colon", [":", " :", "\t:"])
def test_a_repeated_key_is_kept_among_flat_json_lines(home, colon):
    lines = [f'{{"id":{n},"note":"a"}}' for n in range(1, 4)] + [f'{{"id":4,"note":"b","note"{colon}"c"}}']
    receipt = home.load("a.jsonl", "\n".join(lines))
    assert [home.rows()[-1][receipt.mapping[key]] for key in ("note", "note (2)")] == ["b", "c"]
