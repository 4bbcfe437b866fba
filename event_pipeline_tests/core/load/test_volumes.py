"""A delivery that is far out of line with its partner's history waits for a person."""

from itertools import count

import pytest

from event_pipeline.ledger import tables
from event_pipeline.privacy.questions import topic_of
from event_pipeline_tests.homes import TABLE, zipped

MODES = [{"mode": mode} for mode in ("auto", "append", "by_name", "snapshot")] + [
    {"mode": "upsert", "key": ["sale_id"]}
]


class Partner:
    """No two of its rows are the same."""

    def __init__(self, home):
        self.home, self._ids, self._days = home, count(1), count(101)

    def lines(self, rows, factor=1):
        ids = [next(self._ids) for _ in range(rows)]
        return [f"{n},item {n},{(10 + n % 10) * factor}.25\n" for n in ids]

    def text(self, rows, factor=1):
        return csv(self.lines(rows, factor))

    def write(self, content):
        suffix = "zip" if isinstance(content, bytes) else "csv"
        return self.home.write(f"day-{next(self._days)}.{suffix}", content)

    def send(self, rows, factor=1):
        [receipt] = self.home.ingest(self.write(self.text(rows, factor)), yes=True)
        return receipt

    def settle_in(self, deliveries=5):
        receipts = self.home.ingest(*(self.write(self.text(50)) for _ in range(deliveries)), yes=True)
        assert statuses(receipts) == {"loaded"}
        return receipts

    def send_zip(self, **members):
        return self.home.ingest(self.write(zipped(**members)), yes=True)


def csv(lines):
    return "sale_id,item,price\n" + "".join(lines)


def statuses(receipts):
    return {receipt.status for receipt in receipts}


@pytest.fixture
def acme(home):
    return Partner(home)


def test_a_tenth_is_held_with_its_figures_and_approving_accepts_the_level(home, acme):
    acme.settle_in()
    short = acme.send(5)
    [question] = home.asked(short).values()
    assert "It has 5 rows, against a usual 50 (in each of the last 5 deliveries)." in question.text
    assert "far out of line" in topic_of(question)
    assert len(home.rows()) == 250
    home.approve(short.plan)
    assert (acme.send(6).status, acme.send(50).status, len(home.rows())) == ("loaded", "loaded", 311)


@pytest.mark.parametrize("settings", MODES, ids=lambda settings: settings["mode"])
def test_every_mode_asks_once(home, acme, settings):
    home.configure(tables={TABLE: settings})
    assert statuses(acme.send(50) for _ in range(5)) == {"loaded"}
    for rows, asked in ((5, "shrink" if settings["mode"] == "snapshot" else "volume"), (500, "volume")):
        receipt = acme.send(rows)
        assert list(home.asked(receipt)) == [asked]
        home.approve(receipt.plan)
        assert home.receipt(receipt).status == "loaded"


def test_a_short_history_another_partner_and_the_setting_keep_it_quiet(home, acme):
    acme.settle_in(4)
    assert acme.send(5).status == "loaded"
    home.load("other.csv", acme.text(900), partner="birch")
    home.configure(tables={TABLE: {"check_volume": False}})
    assert acme.send(900).status == "loaded"


def test_an_empty_file_is_held(home, acme):
    acme.settle_in()
    assert "It has 0 rows" in home.asked(acme.send(0))["volume"].text


def test_a_total_is_held_under_its_columns_present_name(home, acme):
    acme.settle_in()
    home.approve(home.rename(TABLE, "price", "paid"))
    assert "unsigned total of 7,262.50 in paid, against a usual 737.50" in home.asked(acme.send(50, 10))["volume"].text


def test_an_accepted_scale_is_not_asked_about_again(home, acme):
    acme.settle_in()
    receipt = acme.send(50, 100)
    assert list(home.asked(receipt)) == ["price.scale"]
    home.approve(receipt.plan)
    assert home.receipt(receipt).status == "loaded"


def test_files_without_totals_still_give_their_row_counts(home, acme):
    acme.settle_in()
    with home.pipeline.ledger.write() as db:
        db.execute(tables.files.update().values(totals=None))
    assert (acme.send(5).status, acme.send(50, 10).status) == ("held", "loaded")


def test_in_one_batch_only_the_odd_files_wait_and_one_approval_frees_their_like(home, acme):
    sizes = [50] * 6 + [500, 50, 520, 5]
    receipts = home.ingest(*(acme.write(acme.text(rows)) for rows in sizes), yes=True)
    assert [receipt.status == "loaded" for receipt in receipts] == [rows == 50 for rows in sizes]
    home.approve(receipts[6].plan)
    assert [home.receipt(receipt).status for receipt in receipts[6:]] == ["loaded"] * 3 + ["held"]


def test_an_archive_is_one_delivery(home, acme):
    acme.settle_in()
    assert statuses(acme.send_zip(a=acme.text(2), b=acme.text(48))) == {"loaded"}
    other_layout = acme.text(50).replace("sale_id,item", "sale_id").replace(",item ", "0")
    many = acme.send_zip(**{f"part{n}": acme.text(50) for n in range(9)}, last=other_layout)
    assert statuses(many) == {"held"}
    assert "This delivery of 10 files" in home.asked(many[0])["volume"].text
    home.approve(many[0].plan)
    assert statuses(map(home.receipt, many)) == {"loaded"}


def test_an_archive_is_not_short_for_members_that_wait_or_repeat(home, acme):
    acme.settle_in()
    large = acme.text(48)
    assert statuses(acme.send_zip(a=acme.text(2), b=large)) == {"loaded"}
    assert statuses(acme.send_zip(a=acme.text(2), b=large)) == {"loaded", "duplicate"}
    wider = acme.text(48).replace("\n", ",red\n")
    assert statuses(acme.send_zip(a=acme.text(2), b=wider)) == {"loaded"}


@pytest.mark.parametrize("answer", ["add_new", "replace_period"])
def test_an_export_that_repeats_all_the_others_is_judged_by_its_new_rows(home, acme, answer):
    header = "sold_on,sale_id,item,price\n"
    days = ["".join(f"2025-03-{day},{line}" for line in acme.lines(50)) for day in range(13, 20)]
    home.ingest(*(acme.write(header + day) for day in days[:6]), yes=True)
    receipt = home.send("all.csv", header + "".join(days))
    home.approve(receipt.plan, answers={"overlap": answer})
    assert (home.receipt(receipt).status, len(home.rows())) == ("loaded", 350)


def test_unloaded_files_leave_the_history_and_are_restored_unasked(home, acme):
    early = acme.send(500)
    usual = acme.settle_in(6)
    home.approve(home.unload(early))
    large = acme.send(500)
    assert list(home.asked(large)) == ["volume"]
    home.reject(large.plan, "too large")
    assert statuses(home.restore(early)) == {"loaded"}
    home.approve(home.unload(*usual[:3]))
    assert acme.send(2).status == "loaded"


def test_a_file_that_was_rolled_back_is_not_asked_about_its_size(home, acme):
    acme.settle_in()
    home.approve(home.rename(TABLE, "item", "article"))
    home.configure(tables={TABLE: {"check_volume": False}})
    large = acme.send(500)
    home.configure(tables={})
    home.approve(home.rollback(TABLE, 1))
    home.approve(home.receipt(large).plan)
    assert home.receipt(large).status == "loaded"


def test_a_forgotten_partner_starts_afresh(home, acme):
    acme.settle_in()
    home.approve(home.forget("acme"))
    assert acme.send(500).status == "loaded"


def test_a_dry_run_foresees_the_question(home, acme):
    acme.settle_in()
    places = acme.write(acme.text(5)), acme.write(zipped(a=acme.text(2), b=acme.text(48)))
    short, *members = home.dry_run(*places, table=TABLE, partner="acme")
    assert [question.id for question in short.plan.open_questions] == ["volume"]
    assert statuses(trial.receipt for trial in members) == {"loaded"}
