import pytest

from event_pipeline.core.views import tables
from event_pipeline_tests.homes import TABLE, sales


def stock(**counts):
    return "ref,count\n" + "".join(f"{ref},{count}\n" for ref, count in counts.items())


def standing(home):
    return sorted((row["ref"], row["count"]) for row in home.rows())


def agrees(home, *receipts):
    return not any(
        tables.reconcile(home.pipeline.ledger, home.pipeline.lake, receipt.batch).faults for receipt in receipts
    )


def test_a_correction_replaces_the_old_rows_and_their_quarantine(home):
    home.load("first.csv", sales(100, 3))
    old = home.load("a.csv", sales(1, 10) + "11,cup,TBD,2025-04-01\n")

    new = home.send("a.csv", sales(1, 11).replace("3.25", "3.75"))

    assert (new.status, sorted(home.column("sale_id"))) == ("loaded", [*range(1, 12), 100, 101, 102])
    assert home.quarantined() == []
    assert agrees(home, old, new)


def test_a_file_that_grows_is_not_doubled(home):
    home.load("a.csv", sales(1, 5))
    home.send("a.csv", sales(1, 50))

    assert home.column("sale_id") == list(range(1, 51))


def test_the_next_delivery_joins_the_last(home):
    home.load("a.csv", sales(1, 5))
    home.send("a.csv", sales(6, 5))

    assert home.column("sale_id") == list(range(1, 11))


@pytest.mark.parametrize(
    "later",
    [
        pytest.param(sales(2, 10), id="a window rolls on"),
        pytest.param(sales(1, 10).replace(".25", ".99"), id="every row changes"),
        pytest.param(sales(1, 10).replace("\n", "\n10")[:-2], id="every key is put right"),
        pytest.param(sales(1, 0), id="emptied"),
    ],
)
def test_an_unclear_resend_asks(home, later):
    home.load("a.csv", sales(1, 10))

    held = home.send("a.csv", later, yes=True)

    assert (held.status, [question.kind for question in home.plan(held.plan).questions]) == ("held", ["resend"])
    assert home.column("sale_id") == list(range(1, 11))


@pytest.mark.parametrize(
    ("answer", "status", "rows"),
    [
        ("add", "loaded", [("A", 1), ("A", 2), ("A", 3)]),
        ("replace", "loaded", [("A", 3)]),
        ("replace_once", "held", [("A", 2)]),
    ],
)
def test_the_answer_is_remembered_unless_it_is_for_once(home, answer, status, rows):
    home.load("a.csv", stock(A=1))
    home.approve(home.send("a.csv", stock(A=2)).plan, answers={"resend": answer})

    assert (home.send("a.csv", stock(A=3)).status, standing(home)) == (status, rows)


def test_a_file_and_its_correction_released_together_leave_the_correction(home):
    held = home.send("a.csv", sales(1, 10))
    home.send("a.csv", sales(1, 12))

    home.approve(held.plan)

    assert home.column("sale_id") == list(range(1, 13))


def test_a_correction_that_rebuilds_a_column_does_not_bring_the_old_rows_back(home):
    home.load("a.csv", sales(1, 10))
    home.load("a.csv", sales(1, 10).replace(",3.25", ",3.255"))

    assert home.column("sale_id") == list(range(1, 11))


def test_a_file_approved_late_does_not_replace_its_correction(home):
    home.load("first.csv", sales(100, 3))
    held = home.send("a.csv", sales(1, 10, ",courier", ",Swift"))
    home.load("a.csv", sales(1, 12))

    assert home.approve(held.plan)[0].status == "duplicate"
    assert sorted(home.column("sale_id")) == [*range(1, 13), 100, 101, 102]


def test_a_corrected_file_under_a_new_name_asks(home):
    home.load("a.csv", sales(1, 10))
    home.load("a.csv", sales(1, 12))

    assert home.send("old copy.csv", sales(1, 10), yes=True).status == "held"


def test_append_never_replaces(home):
    home.configure(tables={TABLE: {"mode": "append"}})
    home.load("a.csv", sales(1, 5))
    home.load("a.csv", sales(1, 6))

    assert len(home.rows()) == 11


@pytest.fixture(params=[{"mode": "snapshot"}, {"mode": "upsert", "key": ["ref"]}], ids=["snapshot", "upsert"])
def latest_wins(home, request):
    home.configure(tables={TABLE: request.param})
    return home


@pytest.mark.parametrize("names", [["a.csv"] * 3, ["a.csv", "b.csv", "c.csv"], ["a.csv", "b.csv", "a.csv"]])
def test_a_then_b_then_a_ends_with_a(latest_wins, names):
    sent = [latest_wins.load(name, stock(A=count, B=count)) for name, count in zip(names, (1, 2, 1), strict=True)]

    assert standing(latest_wins) == [("A", 1), ("B", 1)]
    assert agrees(latest_wins, *sent)


def test_a_then_b_then_a_in_one_batch_ends_with_a(latest_wins):
    paths = [latest_wins.write(f"{n}.csv", stock(A=count)) for n, count in enumerate((1, 2, 1))]
    latest_wins.ingest(*paths, yes=True)

    assert standing(latest_wins) == [("A", 1)]


@pytest.mark.parametrize("last", [1, 3])
def test_a_late_approval_never_overwrites_a_later_arrival(latest_wins, last):
    latest_wins.load("1.csv", stock(A=1))
    held = latest_wins.send("2.csv", "ref,count,note\nA,2,late\n")
    latest_wins.send("3.csv", stock(A=last))

    latest_wins.approve(held.plan)

    assert standing(latest_wins) == [("A", last)]


def test_partners_do_not_overwrite_each_other(latest_wins):
    latest_wins.load("1.csv", stock(A=1))
    latest_wins.load("2.csv", stock(A=2), partner="beta")

    assert standing(latest_wins) == [("A", 1), ("A", 2)]


def test_an_empty_snapshot_asks(home):
    home.configure(tables={TABLE: {"mode": "snapshot"}})
    home.load("1.csv", stock(A=1))

    held = home.send("2.csv", stock(), yes=True)

    assert (held.status, standing(home)) == ("held", [("A", 1)])
    home.approve(held.plan)
    assert standing(home) == []


def test_an_upsert_keeps_the_row_key_through_updates_and_rebuilds(home):
    home.configure(tables={TABLE: {"mode": "upsert", "key": ["ref"], "key_scope": "table"}})
    first = home.load("1.csv", stock(A=1, B=1))
    keys = {row["ref"]: row["_row_key"] for row in home.rows()}

    second = home.load("2.csv", stock(C=2, A=2), partner="beta")
    third = home.load("3.csv", stock(D="2.5"))

    assert standing(home) == [("A", 2), ("B", 1), ("C", 2), ("D", 2.5)]
    assert keys.items() <= {row["ref"]: row["_row_key"] for row in home.rows()}.items()
    assert agrees(home, first, second, third)


def test_an_upsert_quarantines_rows_with_no_key_or_a_repeated_one(home):
    home.configure(tables={TABLE: {"mode": "upsert", "key": ["ref", "day"]}})

    receipt = home.load("1.csv", "ref,day,count\nA,1,1\nA,2,2\n,1,3\nA,1,4\n")

    assert (standing(home), receipt.rows.loaded, receipt.rows.quarantined) == ([("A", 2), ("A", 4)], 2, 2)
    assert [(row["raw"], row["reason"]) for row in home.quarantined()] == [
        ("A,1,1", "its key comes again on line 5, which is the row that counts"),
        (",1,3", "the key column ref is empty"),
    ]
    assert agrees(home, receipt)
