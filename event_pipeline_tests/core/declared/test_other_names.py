import os

import pytest

from event_pipeline.errors import PipelineError
from event_pipeline_tests.core.declared.payments import (
    HEADER,
    INTENT,
    TABLE,
    declare,
    load,
    payments,
    send,
    write_intent,
)

NAMED = INTENT + '  Also called: Voucher, "Doc, No."\n  Not: Order No\n'
NAMES = (("Voucher", "Doc, No."), ("Order No",))
TYPED = "## Fields\n- amount: The sum paid.\n  Type: double\n"


def names(home):
    [target] = [each for each in home.pipeline.table_state(TABLE).targets() if each.name == "reference"]
    return target.also_called, target.is_not


def test_they_reach_the_matcher_without_a_declaration_and_make_no_plan(home):
    write_intent(home, INTENT)
    plain = home.declare(TABLE)
    assert declare(home, NAMED).id == plain.id
    write_intent(home, INTENT)
    assert names(home) == ((), ())
    write_intent(home, NAMED)
    assert names(home) == NAMES
    assert home.schema(TABLE).columns[5].doc == "The payer's identifier of the payment."
    with pytest.raises(PipelineError, match="declared just so already"):
        home.declare(TABLE)


def test_a_contract_carries_them_and_one_without_them_keeps_the_intents(home):
    declare(home)
    bare = home.write("bare.odcs.yaml", home.odcs(TABLE).text.replace("Who was paid.", "The payee."))
    path = write_intent(home, NAMED)
    contract = home.odcs(TABLE)
    assert sum("eventPipelineAlsoCalled" in note or "eventPipelineNot" in note for note in contract.notes) == 2
    path.unlink()
    assert home.draft_intent(contract=home.write("a.odcs.yaml", contract.text)).notes == ()
    assert names(home) == NAMES
    home.declare(contract=bare, overwrite=True)
    assert "The payee." in path.read_text() and names(home) == NAMES


def amount_type(home):
    [plan] = home.plans()
    return next(column.type for column in plan.columns if column.source == "amount")


@pytest.mark.parametrize("step", ["ingest", "approve"])
def test_a_waiting_file_is_matched_again_once_its_intent_is_saved(home, step):
    held = send(home, "a.csv", payments(range(20)))
    assert amount_type(home) != "double"
    os.utime(write_intent(home, TYPED), (1e9, 1e9))  # as a file that was moved into place
    assert home.verify().faults == []
    if step == "ingest":
        home.ingest(home.drop, table=TABLE, partner="leeds")
    else:
        with pytest.raises(PipelineError, match="out of date"):
            home.approve(held.plan)
    assert amount_type(home) == "double"


def test_a_plan_can_be_rejected_as_it_was_shown(home):
    held = send(home, "a.csv", payments(range(20)))
    write_intent(home, TYPED)
    assert [receipt.status for receipt in home.reject(held.plan, "Not ours.")] == ["rejected"]


def test_a_file_that_an_edit_sets_free_is_loaded_by_the_step_that_is_named(home):
    declare(home)
    load(home, "a.csv", payments(range(30)))
    held = send(home, "b.csv", payments(range(40, 70), header=HEADER.replace("supplier", "Zork")), partner="york")
    write_intent(home, INTENT.replace("Who was paid.", "The supplier or zork.\n  Also called: Zork"))
    with pytest.raises(PipelineError, match=r"no longer need a decision.*verify --repair"):
        home.approve(held.plan)
    home.verify(repair=True)
    assert home.receipt(held).status == "loaded"
