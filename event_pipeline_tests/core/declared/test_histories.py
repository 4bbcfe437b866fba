"""Rules and filters that change after files have been compared with each other."""

import pytest

from event_pipeline import PipelineError
from event_pipeline_tests.core.declared.payments import (
    INTENT,
    TABLE,
    UNIQUE,
    declare,
    load,
    payment,
    payments,
    reasons,
    verify,
)
from event_pipeline_tests.core.declared.stages import wide

REFUND = {"kind": "refund"}
NO_REFUNDS = INTENT.replace("invoice, refund", "invoice")


def export(ids):
    return payments([], *(payment(n, **REFUND if n == 30 else {}) for n in ids))


def references(home):
    return sorted(int(each[1:]) for each in home.column("reference", TABLE))


@pytest.mark.parametrize("answer", ["add_new", "replace_period"])
def test_a_row_that_two_exports_had_in_quarantine_comes_back_once(home, answer):
    declare(home, NO_REFUNDS)
    load(home, "a.csv", export(range(40)))
    load(home, "b.csv", export(range(20, 60)), answers={"overlap": answer})
    declare(home)
    assert references(home).count(30) == 1


@pytest.mark.parametrize("answer", ["add_new", "replace_period"])
def test_a_row_that_two_exports_had_filtered_out_comes_back_once(home, answer):
    declare(home)
    load(home, "0.csv", export(range(100, 105)))
    home.approve(home.remap(TABLE, "leeds", transforms=["kind: drop refund"]))
    load(home, "a.csv", export(range(40)))
    load(home, "b.csv", export(range(20, 60)), answers={"overlap": answer})
    home.approve(home.remap(TABLE, "leeds", transforms=["kind: none"]))
    assert references(home).count(30) == 1
    verify(home)


def test_a_row_that_was_filtered_out_does_not_take_a_loaded_rows_value(home):
    declare(home, UNIQUE)
    load(home, "a.csv", export(range(40)))
    home.approve(home.remap(TABLE, "leeds", transforms=["kind: drop refund"]))
    load(home, "b.csv", payments(range(100, 140), payment(150, reference="R30")))
    home.approve(home.remap(TABLE, "leeds", transforms=["kind: none"]))
    assert [row["kind"] for row in home.rows(TABLE) if row["reference"] == "R30"] == ["invoice"]
    verify(home)


def test_a_repeat_comes_back_when_its_rule_is_narrowed_to_each_partner(home):
    declare(home, INTENT + "  Unique: yes\n")
    load(home, "a.csv", payments(range(40)))
    load(home, "b.csv", payments(range(100, 140), payment(3, payer="York")), "york")
    assert "tries 1 quarantined row again" in declare(home, UNIQUE).summary
    assert reasons(home) == []


def test_a_file_that_was_out_while_its_rule_was_narrowed_is_judged_by_the_new_one(home):
    declare(home, INTENT + "  Unique: yes\n")
    load(home, "a.csv", payments(range(40)))
    out = load(home, "b.csv", payments(range(100, 140), payment(3, payer="York")), "york")
    home.approve(home.unload(out))
    declare(home, UNIQUE)
    assert home.restore(out)[0].rows.quarantined == 0


def test_an_overwritten_row_that_stands_again_does_not_take_a_loaded_rows_value(home):
    home.configure(tables={TABLE: {"mode": "upsert", "key": ["supplier"]}}, quarantine={"max_share": 1})
    declare(home, UNIQUE)
    load(home, "a.csv", payments([1, 5]))
    second = load(home, "b.csv", payments([], payment(1, reference="R2")))
    load(home, "c.csv", payments([], payment(3, reference="R1")))
    home.approve(home.unload(second))
    assert {row["supplier"]: row["reference"] for row in home.rows(TABLE)} == {"Firm 3 Ltd": "R1", "Firm 5 Ltd": "R5"}
    verify(home)


def test_a_rollback_puts_the_descriptions_back(home):
    declare(home)
    declare(home, INTENT.replace("Who was paid", "The firm").replace("Payments to suppliers", "Spending"))
    home.approve(home.rollback(TABLE, 1))
    assert home.pipeline.lake.open(TABLE).schema.find_field("supplier").doc == "Who was paid."
    with pytest.raises(PipelineError, match="declared just so already"):
        declare(home)


def test_a_layout_whose_files_are_all_out_fills_a_new_field(home):
    declare(home)
    out = load(home, "a.csv", wide(range(3)))
    home.approve(home.unload(out))
    declare(home, INTENT + "- cost_centre: The budget that was charged.\n")
    load(home, "b.csv", wide(range(3, 6)))
    home.restore(out)
    assert home.column("cost_centre", TABLE) == ["007"] * 6


def test_a_quarantined_row_that_was_all_that_two_exports_still_shared_comes_back_once(home):
    declare(home, NO_REFUNDS)
    load(home, "a.csv", export(range(31, 70)))
    load(home, "b.csv", export(range(10, 50)), answers={"overlap": "add_new"})
    load(home, "c.csv", export(range(30, 80)), answers={"overlap": "add_new"})
    assert len(reasons(home)) == 2
    declare(home)
    assert references(home) == list(range(10, 80))
    verify(home)


def test_a_file_that_a_rollback_takes_out_meets_the_filter_that_it_puts_back(home):
    declare(home)
    load(home, "a.csv", export(range(100, 105)))
    home.approve(home.remap(TABLE, "leeds", transforms=["kind: drop refund"]))
    home.approve(home.rollback(TABLE, 1))
    later = load(home, "b.csv", export(range(40)))
    for version, filtered in ((2, 1), (1, 0)):
        home.approve(home.rollback(TABLE, version))
        home.approve(home.receipt(later).plan)
        assert home.receipt(later).rows.filtered == filtered
