import random
from collections import Counter

import pytest

from event_pipeline_tests.core.declared.payments import (
    INTENT,
    TABLE,
    UNIQUE,
    declare,
    load,
    payment,
    payments,
    reasons,
    send,
    verify,
)

REPEAT = 'reference: "R3" is in another row already (Unique: per partner)'


def references(home):
    return {row["supplier"]: row["reference"] for row in home.rows(TABLE)}


def test_the_first_row_with_a_value_stands(home):
    declare(home, UNIQUE)
    first = load(home, "a.csv", payments(range(40), payment(50, reference="R3")))
    second = load(home, "b.csv", payments(range(100, 140), payment(51, reference="R3"), payment(52, reference="")))
    assert [(each.rows.loaded, each.rows.quarantined) for each in (first, second)] == [(40, 1), (41, 1)]
    assert reasons(home) == [REPEAT] * 2
    verify(home)


@pytest.mark.parametrize(("scope", "loaded"), [("per partner", 41), ("yes", 40)])
def test_another_partners_value_counts_only_if_the_rule_says_so(home, scope, loaded):
    declare(home, f"{INTENT}  Unique: {scope}\n")
    load(home, "a.csv", payments(range(40)))
    assert load(home, "b.csv", payments(range(100, 140), payment(3, payer="York")), "york").rows.loaded == loaded


def test_files_of_one_commit_are_compared_with_each_other(home):
    declare(home, UNIQUE)
    home.write("a.csv", payments(range(40)))
    home.write("b.csv", payments(range(100, 140), payment(51, reference="R3")))
    assert [each.rows.quarantined for each in home.ingest(home.drop, table=TABLE, partner="leeds")] == [0, 1]


def test_a_file_that_is_mostly_repeats_is_held(home):
    declare(home, UNIQUE)
    load(home, "a.csv", payments(range(40)))
    receipt = send(home, "b.csv", payments(range(30, 50), supplier="Other"), yes=True)
    assert home.asked(receipt)["unique"].text.startswith("10 of 20 rows repeat a value of reference")
    assert home.approve(receipt.plan)[0].rows.loaded == 10


def test_the_same_rows_again_are_a_duplicate_and_not_repeats(home):
    declare(home, UNIQUE)
    text = payments(range(40), payment(50, reference="R3"))
    load(home, "a.csv", text)
    assert send(home, "b.csv", text.replace(",", "\t")).status == "duplicate"


def test_an_overlapping_export_is_asked_about_as_one(home):
    declare(home, UNIQUE)
    load(home, "a.csv", payments(range(40)))
    receipt = load(home, "b.csv", payments(range(20, 60)), answers={"overlap": "add_new"})
    assert (receipt.rows.loaded, receipt.rows.omitted, reasons(home)) == (20, 20, [])


@pytest.mark.parametrize("mode", ["auto", "snapshot", "by_name"])
def test_rows_that_are_replaced_free_their_values(home, mode):
    home.configure(tables={TABLE: {"mode": mode}})
    declare(home, UNIQUE)
    load(home, "a.csv", payments(range(40)))
    load(home, "a.csv", payments(range(39), payment(39, amount="1.00")))
    assert (len(home.rows(TABLE)), reasons(home)) == (40, [])
    verify(home)


def test_a_repeat_stays_out_until_a_replay_finds_its_value_free(home):
    declare(home, UNIQUE)
    first = load(home, "a.csv", payments(range(40)))
    load(home, "b.csv", payments(range(100, 140), payment(51, reference="R3")))
    assert home.replay(TABLE).gains[0][1] == 0
    home.approve(home.unload(first))
    assert reasons(home) == [REPEAT]
    assert home.replay(TABLE).gains[0][1] == 1
    assert home.restore(first)[0].rows.quarantined == 1
    verify(home)


def test_a_mended_row_does_not_take_a_loaded_rows_value(home):
    declare(home, UNIQUE)
    load(home, "a.csv", payments([], payment(1, reference="oops"), *map(payment, range(2, 40))))
    home.replay(TABLE, fixes=[("reference", "oops", "R3")])
    assert [(row["_line"], row["reason"]) for row in home.quarantined(TABLE)] == [(2, REPEAT)]


class TestUpsert:
    @pytest.fixture(autouse=True)
    def keyed(self, home):
        home.configure(tables={TABLE: {"mode": "upsert", "key": ["supplier"]}}, quarantine={"max_share": 1})
        declare(home, UNIQUE)

    def deliver(self, home, name, **given):
        return load(home, name, payments([], *(payment(1, supplier=key, reference=ref) for key, ref in given.items())))

    def test_a_row_keeps_its_own_value_and_two_may_swap(self, home):
        self.deliver(home, "a.csv", a="R1", b="R2", c="R3")
        self.deliver(home, "b.csv", a="R2", b="R1", c="R3")
        assert (references(home), reasons(home)) == ({"a": "R2", "b": "R1", "c": "R3"}, [])

    def test_a_row_that_is_quarantined_overwrites_nothing(self, home):
        self.deliver(home, "a.csv", a="R1", b="R2", c="R3")
        self.deliver(home, "b.csv", a="R3", b="R1", d="R4")
        assert references(home) == {"a": "R1", "b": "R2", "c": "R3", "d": "R4"}
        assert len(reasons(home)) == 2
        verify(home)

    def test_no_history_gives_two_rows_one_value(self, home):
        chance, loaded = random.Random(5), []
        for step in range(10):
            if step % 3 == 2:
                home.approve(home.unload(loaded.pop(chance.randrange(len(loaded)))))
            else:
                given = {key: f"R{chance.randrange(8)}" for key in chance.sample("abcdef", 3)}
                loaded.append(self.deliver(home, f"{step}.csv", **given, **{f"own{step}": f"R{100 + step}"}))
            assert max(Counter(references(home).values()).values()) == 1
        verify(home)
