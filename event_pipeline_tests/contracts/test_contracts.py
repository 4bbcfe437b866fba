import json
import textwrap

import pytest
import yaml

from event_pipeline.contracts.documents import MAX_BYTES
from event_pipeline.contracts.reading import ContractSchema
from event_pipeline.errors import PipelineError
from event_pipeline_tests.core.declared.payments import INTENT, TABLE, UNIQUE, declare, load, payment, payments, reasons

HEAD = "apiVersion: v3.1.0\nkind: DataContract\nid: c1\nversion: 1.0\nstatus: active\n"
PAYMENTS = f"""{HEAD}domain: Spend
description: {{purpose: What we pay., usage: Audits.}}
team: [{{username: ada}}]
schema:
  - name: payments
    quality: [{{metric: rowCount, mustBeGreaterThan: 10}}]
    properties:
      - {{name: payer, logicalType: string, classification: public, tags: [], partitioned: false}}
      - {{name: paidOn, logicalType: date, required: true}}
      - name: supplier
        description: |
          Who was paid:
          - a firm
      - {{name: amount, logicalType: number, physicalType: "NUMERIC(18, 2)",
         logicalTypeOptions: {{exclusiveMinimum: 0}}}}
      - {{name: kind, quality: [{{metric: invalidValues, arguments: {{validValues: [invoice, refund]}}, mustBe: 0}}]}}
      - {{name: reference, primaryKey: true, logicalType: string, logicalTypeOptions: {{pattern: '^R\\d+$'}}}}
"""
TWO = HEAD + "schema:\n- {name: Orders, properties: [{name: a}]}\n- {name: lines, properties: [{name: b}]}\n"


def intent_path(home):
    return home.path / "prompts" / "tables" / f"{TABLE}.md"


def read_property(tmp_path, text):
    path = tmp_path / "a.odcs.yaml"
    path.write_text(f"{HEAD}schema:\n- name: a.b\n  properties:\n  - {{name: x, {text}}}\n")
    found, notes = ContractSchema(path, None, None).take_declaration({}, 10)
    return f"{found.columns[0].type} {found.columns[0].rules}".strip(), " ".join(notes)


def test_a_contract_declares_a_table_whose_rules_hold(cli, home):
    plan = cli.json("declare", "--from", home.write("p.odcs.yaml", PAYMENTS))
    assert (plan["table"], plan["kind"], plan["status"]) == (TABLE, "declare", "pending")
    assert plan["notes"] == [
        'paid_on: the contract calls it "paidOn".',
        "payer: not carried over: classification.",
        "spend.payments: not carried over: the quality rule rowCount.",
        "The contract: not carried over: description.usage, team.",
    ]
    assert cli.json("plan", plan["id"])["notes"] == plan["notes"]
    assert "- supplier: Who was paid: - a firm\n" in intent_path(home).read_text()
    cli("approve", plan["id"])
    assert home.schema(TABLE).doc == "What we pay."
    bad = payment(900, amount="0.00"), payment(901, kind="gift"), payment(902, reference="xR1"), payment(1)
    receipt = load(home, "a.csv", payments(range(200), *bad))
    assert (receipt.rows.loaded, len(reasons(home))) == (200, 4)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("physicalType: BIGINT", "long"),
        ("logicalType: string, physicalType: uuid", "text"),
        ("logicalType: integer, physicalType: 'NUMBER(38,0)'", "decimal(38,0)"),
        ("logicalType: date, physicalType: timestamp(6) with time zone", "timestamptz"),
        ("logicalType: timestamp, logicalTypeOptions: {timezone: true}", "timestamptz"),
        ("logicalType: array, items: {logicalType: object, properties: [{name: A}]}", "list<struct<A: text>>"),
        ("logicalType: integer, logicalTypeOptions: {minimum: 0.5, exclusiveMaximum: 100}", "long Range: 1 to 99"),
        ("logicalType: integer, logicalTypeOptions: {minimum: 0, exclusiveMinimum: true}", "long Range: at least 1"),
        ("logicalType: integer, logicalTypeOptions: {maximum: 0, exclusiveMaximum: false}", "long Range: at most 0"),
        ("logicalType: date, logicalTypeOptions: {exclusiveMinimum: 2020-01-31}", "date Range: at least 2020-02-01"),
        (
            "logicalType: timestamp, logicalTypeOptions: {exclusiveMaximum: 2021-01-01 00:00:00}",
            "timestamp Range: at most 2020-12-31T23:59:59.999999",
        ),
        ("logicalType: time, logicalTypeOptions: {exclusiveMaximum: 12:00:00}", "time Range: at most 11:59:59.999999"),
        ("logicalTypeOptions: {pattern: 'A[0-9]'}", r"text Pattern: [\s\S]*A[0-9][\s\S]*"),
        ("logicalTypeOptions: {minLength: 2, maxLength: 3}", r"text Pattern: [\s\S]{2,3}"),
        ("quality: [{rule: validValues, validValues: [NO, 010, 1.10, null]}]", "text Values: NO, 010, 1.10"),
        ("enum: [{value: a, label: A}, {value: b}]", "text Values: a, b"),
        ("quality: [{rule: nullCheck}, {rule: duplicateCount, mustBeLessThan: 1}]", "text Required: yes; Unique: yes"),
        ("quality: [{metric: invalidValues, arguments: {pattern: ^a$}, mustBe: 0}]", "text Pattern: a"),
    ],
)
def test_the_standards_forms_are_carried_over(tmp_path, text, expected):
    assert read_property(tmp_path, text) == (expected, "")


@pytest.mark.parametrize(
    ("text", "expected", "note"),
    [
        ("logicalType: number", "double", "no usable precision"),
        ("logicalType: string, physicalType: varchar(18)", "text", "the physical type varchar(18)"),
        ("logicalType: object", "text", "the type object"),
        ("logicalType: date, logicalTypeOptions: {format: yyyy-MM-dd HH:mm}", "timestamp", "the option format"),
        ("requird: true", "text", "requird"),
        ("logicalTypeOptions: {pattern: '^(?!x)a$'}", "text", "no lookahead"),
        (r"logicalTypeOptions: {pattern: '(a)\1'}", "text", r"has no \1"),
        ("logicalTypeOptions: {pattern: [a]}", "text", "not a text"),
        ("logicalTypeOptions: {pattern: ^a+$, maxLength: 3}", "text Pattern: a+", "the option maxLength"),
        ("logicalTypeOptions: {minimum: 1}", "text", "a Range is for numbers"),
        ("logicalType: integer, logicalTypeOptions: {maximum: 1e999999, multipleOf: 5}", "long", "multipleOf"),
        ("logicalType: integer, logicalTypeOptions: {maximum: NaN}", "long", "maximum NaN"),
        ("logicalType: date, logicalTypeOptions: {minimum: 01/02/2020}", "date", "it is no date"),
        ("physicalType: double, logicalTypeOptions: {exclusiveMinimum: 0}", "double Range: at least 0", "0 itself"),
        ("logicalType: integer, enum: [{value: many}]", "long", "the list of valid values"),
        ("quality: [{metric: nullValues, mustBeLessThan: 1, unit: percent}]", "text", "allows some rows"),
        ("quality: [{metric: nullValues, mustBe: 0, severity: warning}]", "text", "only warns"),
        ("quality: [{type: sql, name: fresh, query: SELECT 1, mustBe: 1}]", "text", 'of type sql ("fresh")'),
        ("enum: [{value: a}], quality: [{rule: validValues, validValues: [b]}]", "text Values: a", "only one"),
        ("logicalType: array, items: {logicalType: string, required: true}", "list<text>", "x[]: not carried over"),
    ],
)
def test_what_is_not_carried_over_is_named(tmp_path, text, expected, note):
    found, notes = read_property(tmp_path, text)
    assert found == expected
    assert note in notes


def test_a_key_of_several_properties_makes_none_unique(home):
    text = """\
        schema:
        - name: a.b
          quality:
          - {metric: duplicateValues, mustBe: 0, arguments: {properties: [x, y]}}
          - {metric: duplicateValues, mustBe: 0, arguments: {properties: [z]}}
          properties: [{name: x, primaryKey: true}, {name: y, primaryKey: true}, {name: z}]
    """
    plan = home.declare(contract=home.write("a.yaml", HEAD + textwrap.dedent(text)))
    assert plan.diff[:3] == ["+ x text (Required: yes)", "+ y text (Required: yes)", "+ z text (Unique: yes)"]
    assert "the primary key of x, y" in plan.notes[0]
    assert "duplicateValues" in plan.notes[1]


def test_a_vague_number_keeps_its_columns_type(home):
    home.load("a.csv", payments(range(20)), table=TABLE)
    before = home.types(TABLE)["amount"]
    home.approve(home.declare(contract=home.write("p.yaml", PAYMENTS.replace('physicalType: "NUMERIC(18, 2)",', ""))))
    assert home.types(TABLE)["amount"] == before != "double"


@pytest.mark.parametrize("existing", [INTENT, "## Fields\nnot a field\n"])
def test_an_intent_that_differs_stays_unless_it_is_overwritten(cli, home, existing):
    path, contract = home.write(f"{TABLE}.md", existing, intent_path(home).parent), home.write("p.yaml", PAYMENTS)
    assert "--overwrite" in cli.json("declare", "--from", contract, code=1)["error"]
    assert (path.read_text(), home.plans()) == (existing, [])
    assert "not carried over: classification" in cli("declare", "--from", contract, "--overwrite").stdout
    path.write_text(same := path.read_text() + "  Unit: none\n")
    cli("declare", "--from", contract)
    assert (path.read_text(), len(home.plans())) == (same, 1)


def test_a_contract_can_give_only_a_draft(cli, home):
    assert len(cli.json("declare", "--draft", "--from", home.write("p.yaml", PAYMENTS))["notes"]) == 4
    assert intent_path(home).exists()
    assert home.plans() == []


def test_one_of_several_schemas_is_chosen(cli, home):
    path = home.write("two.odcs.yaml", TWO)
    assert "Choose one with --part: Orders, lines." in cli.json("declare", "shop.x", "--from", path, code=1)["error"]
    assert "NAMESPACE.lines" in cli.json("declare", "--from", path, "--part", "lines", code=1)["error"]
    plan = cli.json("declare", "shop.orders", "--from", path)
    assert (plan["diff"][0], plan["notes"]) == (
        "+ a text",
        ["The contract: not carried over: its other schemas, lines."],
    )
    assert cli.json("declare", "shop.x", "--from", path, "--part", "lines")["diff"][0] == "+ b text"


BAD = {
    "line 2: this YAML cannot be read": "a: [1\nb: 2",
    "is not YAML text": b"kind: \xff\xfe\x00",
    "kind: DataContract": "",
    "is not in the Open Data": "dataContractSpecification: 1.1.0\nmodels: {}",
    "Convert it to version 3": "kind: DataContract\napiVersion: v2.2.2",
    "has no schema": HEAD,
    "has 0 properties": HEAD + "schema: [{name: a}]",
    "has 2,001 properties": HEAD + "schema: [{properties: [" + "{name: a}," * 2001 + "]}]",
    "line 6: shema: the standard has no such key": HEAD + "shema: []",
    "line 8: schema.0.properties.0.required": HEAD + "schema:\n- properties:\n  - required: perhaps",
    "line 7: this YAML cannot be read: aliases": HEAD + "tags: &a [x]\nschema: [*a, *a]",
    '"id" comes twice': HEAD + "id: again",
    "a second document": HEAD + "---\n" + HEAD,
    "nested more than": "[" * 70 + "]" * 70,
    "is larger than": "#" * (MAX_BYTES + 1),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_contract_is_refused_and_nothing_is_written(home, cause):
    with pytest.raises(PipelineError) as raised:
        home.declare(TABLE, contract=(path := home.write("bad.odcs.yaml", BAD[cause])))
    assert str(raised.value).startswith(str(path))
    assert cause in str(raised.value)
    assert not intent_path(home).exists()


def test_an_exported_contract_is_what_the_table_has_already(cli, home):
    declare(home)
    declare(home, UNIQUE.replace("## Fields", "Other headers: ask\n\n## Fields"))
    printed = cli("schema", TABLE, "--odcs")
    assert [line.partition(": the standard cannot say ")[::2] for line in printed.stderr.splitlines()] == [
        (place, f'"{what}". It is in the custom property {name}, which other tools ignore.')
        for place, what, name in (
            ("reference", "Unique: per partner", "eventPipelineUnique"),
            (TABLE, "Other headers: ask", "eventPipelineOtherHeaders"),
        )
    ]
    document = yaml.safe_load(printed.stdout)
    assert document == cli.json("schema", TABLE, "--odcs")
    by_name = {each["name"]: each for each in document["schema"][0]["properties"]}
    assert by_name["amount"]["logicalTypeOptions"] == {"minimum": -1000, "maximum": 1000}
    assert by_name["reference"]["logicalTypeOptions"] == {"pattern": "^R[0-9]+$"}
    for path in (home.write("a.odcs.yaml", printed.stdout), home.write("a.odcs.json", json.dumps(document))):
        assert "declared just so already" in cli.json("declare", "--from", path, code=1)["error"]
    earlier = home.write("b.odcs.yaml", cli("schema", TABLE, "--odcs", "--version", 1).stdout)
    assert "~ declared, with Other headers: keep" in home.declare(contract=earlier, overwrite=True).diff
