from datetime import date
from decimal import Decimal

import pytest

from event_pipeline import PipelineError
from event_pipeline_tests.core.declared.payments import (
    HEADER,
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
    write_intent,
)
from event_pipeline_tests.homes import Home

CENTRE = "- cost_centre: The budget that was charged.\n"


def names(home):
    return [name for name in home.pipeline.lake.open(TABLE).arrow_schema.names if name[0] != "_" or name == "_other"]


def test_a_declaration_makes_the_table_only_once_approved(home):
    write_intent(home, INTENT)
    plan = home.declare(TABLE)
    assert home.pipeline.lake.open(TABLE) is None
    assert "+ amount decimal(18,2) (Required: yes; Range: -1000 to 1000)" in plan.diff
    assert "_other MAP<STRING, STRING>" in plan.ddl[0]
    home.approve(plan)
    assert names(home) == [*HEADER.split(","), "_other"]
    assert home.types(TABLE)["payer"] == "text"
    with pytest.raises(PipelineError, match="declared just so already"):
        home.declare(TABLE)


def test_a_table_with_no_intent_is_told_how_to_get_one(home):
    with pytest.raises(PipelineError, match=r"prompts/tables/spend\.payments\.md"):
        home.declare(TABLE)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("Required: yes\n- sup", "Requierd: yes\n- sup", 'line 10: "Requierd" is not a key. Did you mean "Required"?'),
        ("Required: yes\n- sup", "Default: today\n- sup", 'line 10: "Default" is not a key'),
        ("Required: yes\n- sup", "Required: maybe\n- sup", "line 10: Required of paid_on: write yes or no"),
        ("Required: yes\n- sup", "Other headers: ask\n- sup", 'line 10: "Other headers" belongs above the fields'),
        (
            "Required: yes\n- sup",
            "Range: 2020-01-01 to today\n- sup",
            'line 10: Range of paid_on: "today" is not a date',
        ),
        ("-1000 to 1000", "1000 to -1000", "line 15: Range of amount: 1000 is above -1000"),
        ("-1000 to 1000", "0 - 5", 'line 15: Range of amount: write "LOW to HIGH"'),
        ("Values: invoice, refund", "Range: 1 to 2", "line 17: Range of kind: a Range is for numbers"),
        ("Values: invoice, refund", "Values:", "line 17: Values of kind: nothing follows"),
        ("R[0-9]+", "R[0-9", "line 19: Pattern of reference: the pattern cannot be used"),
        ("R[0-9]+", "(?=R)R1", "no lookahead"),
        ("R[0-9]+", "a)|(b", "the pattern cannot be used"),
        ("R[0-9]+", "R1\n  Pattern: R2", "line 20: Pattern of reference: it is given twice"),
        ("R[0-9]+", "R1\n  Unique: per file", "line 20: Unique of reference: write yes, no or per partner"),
        ("## Fields", "Other headers: drop\n\n## Fields", 'line 5: "Other headers" is keep, ignore or ask'),
        ("## Fields", "Other header: ignore\n\n## Fields", 'line 5: "Other header" is not a key'),
        ("Who was paid.", "Who was paid. Required: yes", 'line 11: put "Required" on a line of its own'),
    ],
)
def test_a_bad_line_is_an_error_with_its_number(home, old, new, said):
    write_intent(home, INTENT.replace(old, new))
    with pytest.raises(PipelineError) as raised:
        home.declare(TABLE)
    assert said in str(raised.value)
    assert home.pending() == []


def test_an_intent_that_was_never_declared_applies_no_rule_and_says_so(home):
    write_intent(home, INTENT.replace("Required: yes\n- sup", "Note: as booked\n- sup"))
    receipt = send(home, "a.csv", payments(range(20), payment(30, kind="gift")))
    assert any("apply only once the table is declared" in note for note in home.plan(receipt.plan).notes)
    home.approve(receipt.plan)
    assert len(home.rows(TABLE)) == 21


def test_editing_the_intent_changes_no_rule_until_it_is_declared_again(home):
    declare(home)
    write_intent(home, INTENT.replace("to 1000", "to 110"))
    assert load(home, "a.csv", payments(range(30))).rows.loaded == 30
    plan = home.declare(TABLE)
    assert "20 loaded rows that would break it" in plan.summary
    assert "leeds, the rule Range of amount: broken by 20 loaded rows." in plan.notes
    home.approve(plan)
    assert (len(home.rows(TABLE)), len(reasons(home))) == (10, 20)
    verify(home)


@pytest.mark.parametrize("way", ["rollback", "declare"])
def test_rows_come_back_when_their_rule_goes(home, way):
    declare(home)
    load(home, "a.csv", payments(range(30)))
    before = home.rows(TABLE)
    declare(home, INTENT.replace("to 1000", "to 110"))
    if way == "rollback":
        home.approve(home.rollback(TABLE, 1))
        assert home.rows(TABLE) == before
    else:
        assert "tries 20 quarantined rows again" in declare(home).summary
    assert (len(home.rows(TABLE)), reasons(home)) == (30, [])
    verify(home)


def test_a_plan_whose_count_of_broken_rows_has_changed_is_shown_again(home):
    declare(home)
    load(home, "a.csv", payments(range(5)))
    write_intent(home, INTENT.replace("to 1000", "to 110"))
    plan = home.declare(TABLE)
    load(home, "b.csv", payments(range(20, 25)))
    with pytest.raises(PipelineError, match="planned afresh"):
        home.approve(plan)
    assert "5 loaded rows that would break it" in home.plans()[0].summary


def test_a_grown_table_takes_the_intents_columns_order_and_types(home):
    text = "supplier,Cost Centre,amount,paid_on\nA Ltd,007,1.5,14/03/2025\nB Ltd,008,2,soon\n"
    home.load("a.csv", text, table=TABLE, partner="leeds")
    before = home.rows(TABLE)
    plan = declare(home)
    assert "- cost_centre" in plan.diff
    assert f"ALTER TABLE {TABLE} ADD COLUMN paid_on DATE AFTER amount" in plan.ddl
    assert "1 loaded row that would break it" in plan.summary
    assert names(home) == [*HEADER.split(","), "_other"]
    [row] = home.rows(TABLE)
    assert (row["paid_on"], row["amount"]) == (date(2025, 3, 14), Decimal("1.50"))
    assert row["_other"] == [("Cost Centre", "007")]
    verify(home)

    home.approve(home.rollback(TABLE, 1))
    assert home.rows(TABLE) == before
    assert list(home.rows(TABLE)[0]) == list(before[0])
    assert not home.pipeline.table_state(TABLE).is_declared
    verify(home)


def test_a_field_with_no_type_keeps_that_of_its_column(home):
    home.load("a.csv", payments(range(5)), table=TABLE, partner="leeds")
    declare(home, INTENT.replace("  Type: date\n", ""))
    assert home.types(TABLE)["paid_on"] == "date"


def test_a_new_field_is_filled_for_past_rows(home):
    declare(home)
    load(home, "a.csv", payments(range(20), header=f"{HEADER},Cost Centre,Fund", centre="007", fund="G"))
    plan = declare(home, INTENT + CENTRE)
    assert {each.source: each.target for each in plan.columns} == {"Cost Centre": "cost_centre", "Fund": None}
    assert {(row["cost_centre"], *row["_other"]) for row in home.rows(TABLE)} == {("007", ("Fund", "G"))}
    later = send(home, "b.csv", payments(range(20, 30), header=f"{HEADER},Cost Centre,Fund", centre="007", fund="G"))
    assert (later.status, later.mapping["Cost Centre"]) == ("loaded", "cost_centre")
    verify(home)


def test_a_reviewer_chooses_the_header_that_fills_past_rows(home):
    declare(home)
    load(home, "a.csv", payments(range(20), header=f"{HEADER},Cost Centre,Fund", centre="007", fund="G"))
    declare(home, INTENT + CENTRE, map={"Fund": "cost_centre"})
    assert {(row["cost_centre"], *row["_other"]) for row in home.rows(TABLE)} == {("G", ("Cost Centre", "007"))}


def test_a_file_that_was_out_while_a_field_came_is_restored_with_it(home):
    declare(home)
    wide = {"header": f"{HEADER},Cost Centre", "centre": "007"}
    load(home, "a.csv", payments(range(20), **wide))
    out = load(home, "b.csv", payments(range(20, 40), **wide))
    home.approve(home.unload(out))
    declare(home, INTENT + CENTRE)
    [restored] = home.restore(out)
    assert restored.status == "loaded"
    assert home.column("cost_centre", TABLE) == ["007"] * 40


def test_other_headers_can_be_kept_from_the_archive_later(home):
    declare(home, INTENT.replace("## Fields", "Other headers: ignore\n\n## Fields"))
    receipt = load(home, "a.csv", payments(range(3), header=f"{HEADER},Fund", fund="G"))
    assert (receipt.mapping["Fund"], "_other" in names(home)) == (None, False)
    declare(home)
    assert home.column("_other", TABLE) == [[("Fund", "G")]] * 3


def test_making_a_field_unique_counts_and_quarantines_the_repeats(home):
    declare(home)
    load(home, "a.csv", payments(range(20)))
    load(home, "b.csv", payments(range(20, 40), payment(70, reference="R3")))
    assert "1 loaded row that would break it" in declare(home, UNIQUE).summary
    assert reasons(home) == ['reference: "R3" is in another row already (Unique: per partner)']
    declare(home)
    assert reasons(home) == []
    verify(home)


def test_a_declaration_must_have_the_key(home):
    home.configure(tables={TABLE: {"mode": "upsert", "key": ["id"]}})
    write_intent(home, INTENT)
    with pytest.raises(PipelineError, match="id as the key"):
        home.declare(TABLE)


def test_rules_follow_a_renamed_column(home):
    declare(home, UNIQUE)
    load(home, "a.csv", payments(range(60), payment(70, reference="R3")))
    home.approve(home.rename(TABLE, "reference", "ref"))
    assert load(home, "b.csv", payments(range(100, 160), payment(71, reference="R4"))).rows.quarantined == 1
    verify(home)


def test_forgetting_a_partner_keeps_the_declaration_and_erases_their_notes(home):
    declare(home)
    load(home, "a.csv", payments(range(30), header=f"{HEADER},Fund", fund="Secret"))
    load(home, "b.csv", payments(range(30), payer="York"), partner="york")
    plan = declare(home, INTENT.replace("to 1000", "to 110") + CENTRE)
    home.approve(home.forget("leeds"))
    kept = home.stored_plan(plan.id).model_dump_json()
    assert "leeds" not in kept
    assert "Secret" not in kept
    assert home.pipeline.table_state(TABLE).types.rules["amount"].high == "110"
    verify(home)


def test_the_mappings_file_carries_the_declaration_to_another_home(home, tmp_path):
    declare(home, UNIQUE)
    wide = payments(range(60), payment(70, reference="R3", fund="G"), header=f"{HEADER},Fund", fund="G")
    load(home, "a.csv", wide)
    other = Home(tmp_path / "second")
    other.approve(other.import_mappings(home.write("m.yaml", home.export_mappings()))[TABLE])
    assert other.export_mappings() == home.export_mappings()
    assert send(other, "a.csv", wide).rows.quarantined == 1
    assert other.column("_other", TABLE)[0] == [("Fund", "G")]

    tighter = other.write("m.yaml", other.export_mappings().replace("high: '1000'", "high: '110'"))
    assert "40 loaded rows that would break it" in other.import_mappings(tighter)[TABLE].summary


def test_a_new_field_is_found_inside_a_nested_header(home):
    declare(home)
    lines = '{"paid_on": "2025-03-%d", "amount": 1, "budget": {"cost_centre": "C7", "note": "x"}}\n'
    load(home, "a.jsonl", lines % 14, map={"budget": "_other"})
    declare(home, INTENT + CENTRE, map={"budget.cost_centre": "cost_centre"})
    assert send(home, "b.jsonl", lines % 15).status == "loaded"
    assert home.column("cost_centre", TABLE) == ["C7", "C7"]
    verify(home)


@pytest.mark.parametrize(("edits", "value"), [({}, "007"), ({"map": {"Cost Centre": "_other"}}, None)])
def test_a_skipped_header_is_offered_for_a_new_field_as_unsure(home, edits, value):
    declare(home)
    load(home, "a.csv", payments(range(3), header=f"{HEADER},Cost Centre", centre="007"))
    home.approve(home.remap(TABLE, "leeds", skip=["Cost Centre"]))
    plan = declare(home, INTENT + CENTRE, **edits)
    assert [each.source for each in plan.unsure] == ["Cost Centre"]
    assert {(row["cost_centre"], row["_other"]) for row in home.rows(TABLE)} == {(value, None)}


@pytest.mark.parametrize(("answers", "kept"), [({}, 6), ({"kind.values": "quarantine"}, 3)])
def test_near_spellings_in_loaded_rows_are_asked_about(home, answers, kept):
    home.load("a.csv", payments(range(3), kind="Invoice"), table=TABLE, partner="leeds")
    home.load("b.csv", payments(range(5, 8), payer="York"), table=TABLE, partner="york")
    plan = declare(home, answers=answers)
    assert '"Invoice" as "invoice"' in plan.questions[0].text
    assert home.column("kind", TABLE) == ["invoice"] * kept
    assert home.export_mappings().count("Invoice") == (not answers)
    verify(home)


def test_a_type_changed_and_changed_back_leaves_the_same_rows(home):
    declare(home, UNIQUE)
    load(home, "a.csv", payments(range(40), payment(50, amount="2.50"), amount="1"))
    load(home, "b.csv", payments(range(60, 100), payment(51, amount="3", reference="R50"), amount="1"))
    before = [row["_row_key"] for row in home.rows(TABLE)]
    declare(home, UNIQUE.replace("decimal(18,2)", "long"))
    declare(home, UNIQUE)
    assert [row["_row_key"] for row in home.rows(TABLE)] == before
