import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from event_pipeline.core import ingest
from event_pipeline.core.commit import recovery
from event_pipeline.core.intake import discovery
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.views import tables
from event_pipeline.iceberg.commit import Commit
from event_pipeline.ledger import commits
from event_pipeline_tests.homes import TABLE, sales

pytestmark = pytest.mark.both_ledgers


class Killed(BaseException):
    pass


def test_the_same_bytes_are_a_duplicate_under_any_name(home):
    home.load("a.csv", sales(1, 3))

    assert [home.send(name, sales(1, 3)).status for name in ("a.csv", "copy.csv")] == ["duplicate"] * 2
    assert len(home.rows()) == 3


def test_the_same_rows_in_other_bytes_are_a_duplicate(home):
    home.load("a.csv", "ref,price\nA,1.50\nB,2.00\n")

    assert home.send("b.csv", "price;ref\r\n2;B\r\n1.5;A\r\n").status == "duplicate"


def test_files_that_only_look_alike_both_load(home):
    home.load("a.csv", "ref,count\nAA,1\nBB,2\n")
    home.load("b.csv", "ref,count\nAA,2\nBB,1\n")
    home.load("c.csv", "ref,count\nAB,1\nBA,2\n")

    assert home.send("d.csv", "ref,count\nBB,1\nAA,2\n").status == "duplicate"


def test_two_copies_in_one_batch_load_once(home):
    home.write("in/a.csv", sales(1, 3))
    folder = home.write("in/b.csv", sales(1, 3)).parent

    assert sorted(receipt.status for receipt in home.ingest(folder, yes=True)) == ["duplicate", "loaded"]
    assert len(home.rows()) == 3


@pytest.mark.parametrize("content", [sales(1, 30), sales(1, 30).replace("\n", "\r\n")])
@pytest.mark.parametrize(("answer", "status", "count"), [("skip", "duplicate", 30), ("load", "loaded", 60)])
def test_another_partners_copy_is_a_question(home, content, answer, status, count):
    home.load("a.csv", sales(1, 30))

    held = home.send("done/a.csv", content, partner="done", yes=True)

    assert held.status == "held"
    assert home.approve(held.plan, answers={"duplicate": answer})[0].status == status
    assert len(home.rows()) == count


def test_a_touched_file_does_not_load_again(home):
    path = home.write("in/a.csv", sales(1, 3))
    home.ingest(path.parent, yes=True)
    os.utime(path, (1e9, 1e9))

    assert [home.ingest(path.parent)[0].status for _ in range(2)] == ["duplicate"] * 2


def test_a_file_that_changes_after_its_listing_is_not_loaded_half(home):
    home.load("a.csv", sales(1, 3))
    path = home.write("b.csv", sales(4, 2))
    offers = discovery.offers_at(home.pipeline, [str(path)], "acme", TABLE)
    path.write_text(sales(4, 3))

    [receipt] = ingest.ingest(home.pipeline, offers)

    assert (receipt.status, len(home.rows())) == ("failed", 3)
    assert home.ingest(path)[0].rows.loaded == 3


@pytest.mark.parametrize("evolves", [False, True])
@pytest.mark.parametrize(
    ("owner", "step"), [(commits, "prepare"), (Commit, "commit"), (recovery, "_commit_quarantine"), (commits, "finish")]
)
def test_a_crash_before_any_step_loses_and_doubles_nothing(home, monkeypatch, owner, step, evolves):
    home.load("a.csv", sales(1, 3))
    extra = (",courier", ",Swift") if evolves else ("", "")
    folder = home.write("in/b.csv", sales(4, 2, *extra) + f"6,cup,TBD,2025-04-01{extra[1]}\n").parent

    def die(*_):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(owner, step, die)
        home.ingest(folder, yes=True)
    [receipt] = home.ingest(folder, yes=True)

    assert home.column("sale_id") == [1, 2, 3, 4, 5]
    assert len(home.quarantined()) == 1
    assert tables.reconcile(home.pipeline.ledger, home.pipeline.lake, receipt.batch) == tables.Reconciliation(
        3, 2, 1, []
    )
    assert tables.table_view(home.pipeline.ledger, home.pipeline.lake, TABLE).version == 1 + evolves


def test_racing_loaders_load_each_row_once(home):
    home.load("a.csv", sales(1, 2))
    paths = [str(home.write(f"in/{n}.csv", sales(3 + 2 * n, 2))) for n in range(6)]

    def race(start):
        pipeline = Pipeline(home.pipeline.settings)
        offers = discovery.offers_at(pipeline, paths[start:], "acme", TABLE)
        return {receipt.status for receipt in ingest.ingest(pipeline, offers)}

    with ThreadPoolExecutor(4) as pool:
        statuses = set().union(*pool.map(race, [3, 2, 1, 0]))

    assert statuses <= {"loaded", "duplicate"}
    assert sorted(home.column("sale_id")) == list(range(1, 15))
