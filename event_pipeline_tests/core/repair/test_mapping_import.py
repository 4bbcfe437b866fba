import json
from decimal import Decimal

import pytest

from event_pipeline.core import ingest
from event_pipeline.core.approve.decisions import Decided
from event_pipeline.core.plan import table_choice
from event_pipeline.core.repair import mapping_yaml
from event_pipeline.core.repair.mapping_import import import_mappings
from event_pipeline.core.repair.runner import apply_approved
from event_pipeline.core.views import plans
from event_pipeline.errors import PipelineError
from event_pipeline.ledger import commits
from event_pipeline_tests.homes import TABLE, Home, sales


def export(home):
    return mapping_yaml.export(home.pipeline)


def bring(home, text):
    results = import_mappings(home.pipeline, mapping_yaml.read(home.write("mappings.yaml", text)), "ada")
    ingest.carry_out(home.pipeline, Decided("", [], []))
    return results


def promote(staging, production):
    for each in bring(production, export(staging)):
        production.approve(each.plan_id)


@pytest.fixture
def production(tmp_path):
    return Home(tmp_path / "production")


def test_promotion_into_an_empty_home_loads_unasked_in_the_exported_types(home, production, monkeypatch):
    flat = "no,010,Prix €,day,code,junk\n" + "".join(f"{n},a,{n}50,03/04/2025,{n},x\n" for n in range(1, 60))
    edits = {
        "types": {"code": "text"},
        "skip": ["junk"],
        "transforms": {"Prix €": "divide 100"},
        "answers": {"day": "mdy"},
    }
    home.approve(home.send("a.csv", flat).plan, **edits)
    nested = json.dumps([{"id": 1, "who": {"name": "secret", "age": 3}, "tags": [{"k": "x"}]}])
    plan_id = home.send("n.json", nested, table="shop.people").plan
    home.approve(plan_id, new={"tags[0].k": "first_tag"})
    text = export(home)
    assert "secret" not in text

    promote(home, production)

    assert export(production) == text
    assert [each.plan_id for each in bring(production, text)] == [None, None]
    monkeypatch.setattr(table_choice.Router, "route", None)
    for name, content, table in (("a.csv", flat, TABLE), ("n.json", nested, "shop.people")):
        assert production.send(name, content, table=None).status == "loaded"
        assert production.types(table) == home.types(table)
        assert all(production.column(column, table) == home.column(column, table) for column in home.types(table))


def test_a_mapping_alone_applies_at_once_and_is_recorded(home):
    home.load("a.csv", sales(1, 3))
    waiting = home.send("b.csv", "k,p\n7,1.50\n", partner="beta")
    text = export(home) + "      beta:\n      - headers:\n          k: sale_id\n          p: price\n"
    [result] = bring(home, text)
    view = plans.plan_view(home.pipeline.ledger, home.pipeline.settings, result.plan_id)
    assert (view.status, view.decisions[0].decided_by, export(home)) == ("applied", "ada", text)
    assert waiting.status == "held" and home.column("sale_id") == [1, 2, 3, 7]


def test_docs_are_imported_and_approvers_are_asked(home):
    home.load("a.csv", sales(1, 3))
    home.configure(tables={TABLE: {"approvers": ["tester"]}})
    text = export(home).replace("      item: text\n", "      item:\n        type: text\n        doc: What was sold.\n")
    [result] = bring(home, text)
    assert home.pending() == [result.plan_id] and export(home) != text
    home.approve(result.plan_id)
    assert export(home) == text
    assert home.pipeline.lake.open(TABLE).iceberg.schema().find_field("item").doc == "What was sold."
    home.load("b.csv", sales(4, 3))


def test_a_changed_mapping_waits_and_then_repairs_rows_even_after_a_kill(home, production, monkeypatch):
    for each in (home, production):
        each.load("a.csv", sales(1, 2))
    home.approve(home.remap(TABLE, "acme", transforms={"price": "multiply 2"}))
    home.approve(home.rename(TABLE, "item", "article"))
    keys = production.column("_row_key")
    [result] = bring(production, export(home))
    assert production.column("price") == [Decimal("1.25"), Decimal("2.25")]
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(commits, "finish", None)
        production.approve(result.plan_id)
    apply_approved(production.pipeline)
    assert production.column("price") == [Decimal("2.5"), Decimal("4.5")]
    assert (production.column("article"), production.column("_row_key")) == (["item 1", "item 2"], keys)
    assert (export(production), production.pending()) == (export(home), [])


def test_a_change_to_loaded_rows_is_a_plan_even_without_ddl(home):
    home.load("a.csv", sales(1, 2))
    [result] = bring(home, export(home).replace("item: item", "item: null"))
    assert home.column("item") == ["item 1", "item 2"]
    home.approve(result.plan_id)
    assert home.column("item") == [None, None]


def test_forget_erases_imported_mappings(home, production):
    home.approve(home.send("a.csv", "zqx\n1\n").plan, new={"zqx": "code"})
    promote(home, production)
    production.approve(production.forget("acme"))
    with production.pipeline.ledger.read() as db:
        assert "zqx" not in "".join(db.connection.iterdump())


GOOD = "format: 1\ntables:\n  a.b:\n    columns:\n      x: long\n"
GOOD += "    partners:\n      p:\n      - headers:\n          h: x\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD.replace("long", "huge"), 'line 5: tables > a.b > columns > x > type: "huge" is not a type'),
        (GOOD.replace("h: x", "h: y"), 'line 9: .* #1 > headers > h: there is no column "y"'),
        (GOOD + "          g: x\n", 'line 10: .*"h" already fills x'),
        (GOOD + "          h: x\n", 'line 10: .*"h" comes twice'),
        (GOOD.replace("h: x", "h: {column: x, colour: red}"), "line 9: .*colour: there is no such key"),
        (GOOD.replace("h: x", "h: {column: x, format: {zone: Mars}}"), "line 9: .*not a time zone"),
        (GOOD.replace("a.b", "ab"), "line 3: .*cannot name a table"),
        ("a: &a [1]\nb: *a\n", "anchors"),
        ("tables: [", "line 1: this is not valid YAML"),
        ("", "expected `format:`"),
    ],
)
def test_a_fault_is_named_with_its_place(home, text, message):
    with pytest.raises(PipelineError, match=message):
        bring(home, text)
