"""Real processes, started at one moment. Only the `home` fixture says where the ledger and the catalog are."""

from contextlib import suppress
from decimal import Decimal

import pytest

from event_pipeline.core.approve.decisions import NotPending
from event_pipeline_tests.faults.boundaries import at_boundary
from event_pipeline_tests.faults.processes import KILLED, die, exit_code, race, start
from event_pipeline_tests.faults.scenarios import outcome, with_bad_row
from event_pipeline_tests.homes import TABLE, sales

pytestmark = pytest.mark.both_ledgers


def loader(home, *paths, **options):
    return lambda: home.ingest(*paths, **options)


def one_by_one(home, first, count):
    paths = [home.write(f"in/{n}.csv", sales(n, 2)) for n in range(first, first + 2 * count, 2)]
    return lambda: [home.ingest(path) for path in paths]


def deciding(action):
    def decide():
        with suppress(NotPending):
            action()

    return decide


def test_loaders_of_overlapping_files_and_of_copies_load_each_row_once(home):
    home.load("a.csv", sales(1, 2))
    paths = [home.write(f"in/{n}.csv", with_bad_row(3 + 2 * n, 2)) for n in range(4)]
    copy = home.write("copy.csv", paths[0].read_text())

    race(home, loader(home, *paths[:3]), loader(home, *paths[1:]), loader(home, paths[3]), loader(home, copy))

    assert sorted(home.column("sale_id")) == list(range(1, 11))
    assert len(home.quarantined()) == 4
    outcome(home)


def test_loaders_that_would_each_create_the_table_create_it_once(home):
    paths = [home.write(f"{n}.csv", sales(1 + 3 * n, 3)) for n in range(3)]

    race(home, *(loader(home, path, yes=True) for path in paths))

    assert sorted(home.column("sale_id")) == list(range(1, 10))
    assert outcome(home)[3:] == (1, [])


@pytest.mark.parametrize("rules", [{"mode": "snapshot"}, {"mode": "upsert", "key": ["sale_id"]}], ids=str)
def test_the_last_to_arrive_wins_whichever_loader_is_faster(home, rules):
    home.configure(tables={TABLE: rules})
    home.load("a.csv", sales(1, 3))
    paths = [home.write(f"{n}.csv", sales(1, 3).replace(".25", f".{n}5")) for n in (3, 4, 5)]

    race(home, *(loader(home, path) for path in paths))

    assert home.column("_source_file") == [outcome(home)[1][-1][0]] * 3


def test_a_loader_against_an_approval(home):
    home.load("a.csv", sales(1, 2))
    held = home.send("b.csv", sales(3, 2, ",courier", ",Swift"))

    race(home, one_by_one(home, 5, 3), *[deciding(lambda: home.approve(held.plan))] * 2)

    assert sorted(home.column("sale_id")) == list(range(1, 11))
    assert outcome(home)[3:] == (2, [])


def test_a_loader_against_an_approval_and_a_rejection_of_its_file(home):
    home.load("a.csv", sales(1, 2))
    held = home.send("in/b.csv", sales(3, 2, ",courier", ",Swift"))
    decisions = deciding(lambda: home.approve(held.plan)), deciding(lambda: home.reject(held.plan, "not wanted"))

    race(home, loader(home, home.drop / "in"), one_by_one(home, 5, 1), *decisions)

    _, records, types, _, pending = outcome(home)
    seen = (records[1][1], sorted(home.column("sale_id")), "courier" in types)
    assert pending == []
    assert seen in [("loaded", [1, 2, 3, 4, 5, 6], True), ("rejected", [1, 2, 5, 6], False)]


def test_ingesting_a_held_file_again_does_not_overtake_its_reviewer(home, monkeypatch):
    held = home.send("in/a.csv", sales(1, 2))

    def meanwhile(*_):
        home.ingest(home.drop / "in")

    monkeypatch.setattr("event_pipeline.core.approve.decisions.check_answers", meanwhile)

    assert [receipt.status for receipt in home.approve(held.plan)] == ["loaded"]


def test_a_loader_against_a_remap(home):
    home.load("a.csv", sales(1, 2))
    plan_id = home.remap(TABLE, "acme", transforms={"price": "divide 100"}).id

    race(home, one_by_one(home, 3, 3), lambda: home.approve(plan_id))

    assert sorted(home.column("price")) == [Decimal(f"{n}.25") / 100 for n in range(1, 9)]
    outcome(home)


def test_a_loader_that_dies_holding_the_table_holds_nobody_up(home):
    home.load("a.csv", sales(1, 2))
    doomed_file, other = home.write("in/b.csv", sales(3, 2)), home.write("c.csv", sales(5, 2))

    def doomed():
        with at_boundary(8, die):
            home.ingest(doomed_file)

    running = [start(home, doomed), start(home, loader(home, other))]
    assert [exit_code(process) for process in running] in ([KILLED, 0], [0, 0])
    home.ingest(doomed_file.parent)

    assert sorted(home.column("sale_id")) == list(range(1, 7))
    outcome(home)
