import gzip
import json

import pytest

from event_pipeline_tests.core.declared.payments import INTENT, TABLE, UNIQUE, declare, payments, write_intent
from event_pipeline_tests.homes import zipped

SAMPLE = "Paid On,Amount (£),Supplier,No.,Remark\n2025-03-14,1234.56,Zebedee Ltd,7,\n2025-03-15,8.25,Quux,8,\n"
CHANGED = (
    UNIQUE.replace("-1000 to", "0 to")
    .replace("invoice, refund", "invoice, grant")
    .replace("Who was paid.", "The payee.")
    .replace("Type: date\n  Required: yes", "Type: date")
    .replace("## Fields", "Other headers: ask\n\n## Fields")
)


def test_a_draft_of_a_table_declares_it_as_it_is(cli, home):
    home.load("a.csv", payments(range(20)), table=TABLE)
    assert "--draft" in cli.json("declare", TABLE, code=1)["error"]
    assert cli("declare", TABLE, "--draft").stdout.endswith(f"  event-pipeline declare {TABLE}\n")
    assert home.plans() == []
    assert home.declare(TABLE).diff == ["+ _other map<text, text>", "~ declared, with Other headers: keep"]


def test_a_draft_has_the_rules_of_a_declared_table_and_replaces_no_intent(cli, home):
    declare(home, CHANGED)
    path = write_intent(home, CHANGED)
    assert "has an intent already" in cli.json("declare", TABLE, "--draft", code=1)["error"]
    assert path.read_text() == CHANGED
    path.unlink()
    assert cli.json("declare", TABLE, "--draft")["path"] == str(path)
    assert "declared just so already" in cli.json("declare", TABLE, code=1)["error"]


@pytest.mark.parametrize("flags", [["--draft"], []])
def test_a_sample_gives_a_draft_without_its_values(cli, home, flags):
    sample = home.write("a.csv.gz", gzip.compress(SAMPLE.encode()))
    draft = cli.json("declare", TABLE, *flags, "--from", sample)
    assert draft["fields"] == ["paid_on", "amount_gbp", "supplier", "no", "remark"]
    assert [note.partition(":")[0] for note in draft["notes"]] == ["remark"]
    text = (home.path / "prompts" / "tables" / f"{TABLE}.md").read_text()
    assert not any(cell in text for cell in ("2025", "1234", "Zebedee"))
    assert (home.plans(), home.files()) == ([], [])
    home.approve(home.declare(TABLE))
    assert list(home.types(TABLE).values()) == ["date", "decimal(18,2)", "text", "long", "text"]
    [trial] = home.dry_run(sample, table=TABLE)
    assert [column.target for column in trial.plan.columns] == draft["fields"]


def test_a_nested_sample_gives_a_table_that_takes_it(home):
    records = [{"id": n, "lines": [{"SKU": f"s{n}", "Unit price": 2.5}]} for n in range(5)]
    home.draft_intent(TABLE, sample=(sample := home.write("a.json", json.dumps(records))))
    home.approve(home.declare(TABLE))
    assert home.ingest(sample, table=TABLE)[0].status == "loaded"
    assert home.column("lines", TABLE)[0] == [{"SKU": "s0", "Unit price": 2.5}]


def test_one_of_a_samples_members_is_chosen(cli, home):
    sample = home.write("a.zip", zipped(one="a,b\n1,2\n", two="c,d\n3,4\n"))
    assert "--part: one.csv, two.csv." in cli.json("declare", TABLE, "--from", sample, code=1)["error"]
    assert cli.json("declare", TABLE, "--from", sample, "--part", "two.csv")["fields"] == ["c", "d"]


def test_mistakes_write_nothing(cli, home):
    assert "--from SAMPLE_FILE" in cli("declare", TABLE, "--draft", code=1).stderr
    assert "a draft replaces none" in cli("declare", "events.music_events", "--draft", code=1).stderr
    for sample in (home.write("empty.csv", ""), home.write("a.pdf", b"%PDF-1.4\n\0\0"), home.drop / "gone.csv"):
        assert sample.name in cli.json("declare", TABLE, "--from", sample, code=1)["error"]
    for words in ([], ["--from", "a.csv"], [TABLE, "--overwrite"], [TABLE, "--draft", "--overwrite"]):
        cli("declare", *words, code=2)
    assert not (home.path / "prompts").exists()


def test_schema_shows_the_declaration(cli, home):
    declare(home, UNIQUE)
    text = cli("schema", TABLE).stdout
    assert text.startswith(f"{TABLE}, version 1, declared\n")
    assert "\nOther headers: keep\n" in text
    assert "    The sum paid.\n    Required: yes\n    Range: -1000 to 1000\n" in text
    found = cli.json("schema", TABLE)
    assert (found["declared"], found["other_headers"]) == (True, "keep")
    assert found["columns"][5]["rules"] == {"pattern": "R[0-9]+", "unique": "partner"}
    home.load("a.csv", "a,b\n1,2\n")
    assert (home.schema("shop.sales").declared, home.schema("shop.sales").other_headers) == (False, None)


def test_a_diff_and_the_history_name_each_rule_that_changed(cli, home):
    declare(home)
    declare(home, CHANGED)
    expected = [
        "~ Other headers: keep -> ask",
        "- _other",
        "~ paid_on loses Required: yes",
        "~ amount Range: -1000 to 1000 -> 0 to 1000",
        "~ kind now allows grant",
        "~ kind no longer allows refund",
        "~ reference gains Unique: per partner",
        '~ supplier described as "The payee."',
    ]
    assert cli("schema", TABLE, "--diff", 1, 2).stdout.splitlines() == expected == home.history(TABLE)[1].diff
    assert (
        "\n  approved by tester\n  ~ declared, with Other headers: keep\n" in cli("schema", TABLE, "--history").stdout
    )


def test_doctor_notes_an_intent_whose_rules_are_not_in_force(cli, home):
    def note():
        [found] = [each for each in home.doctor() if each.tried.startswith("intents")]
        assert found.problem is None
        return found.note

    write_intent(home, INTENT)
    assert "is not declared" in note()
    declare(home)
    assert note() is None
    write_intent(home, CHANGED)
    assert "~ amount Range: -1000 to 1000 -> 0 to 1000\n" in note()
    assert f"note     intents: compare {TABLE}.md" in cli("doctor").stdout
    write_intent(home, INTENT.replace("-1000 to 1000", "small"))
    assert "line 15: Range of amount" in note()
    write_intent(home, "## Fields\nnot a field\n")
    assert f"PROBLEM  intents: read {TABLE}.md" in cli("doctor", code=1).stdout
