import json

import pytest

from event_pipeline.core.intents.vetting import MAX_NAMES
from event_pipeline.matching.prompts import packaged_prompts
from event_pipeline_tests.core.declared.payments import HEADER, INTENT, TABLE, declare, load, payments, write_intent
from event_pipeline_tests.llm_server import KEY, TOKENS, Status

pytest_plugins = ["event_pipeline_tests.llm_server"]

ENRICH = ("intent", "enrich", TABLE)


def answer(**fields):
    return {"fields": [{"name": name, "also_called": also, "is_not": other} for name, (also, other) in fields.items()]}


@pytest.fixture
def model(home, llm_server):
    home.configure(llm=llm_server.settings())
    llm_server.reply(answer(supplier=(["Vendor", "Payee, Name"], ["Supplier ID"])))
    return llm_server


def test_it_shows_then_adds_lines_once_and_changes_nothing_else(cli, home, model):
    mine = INTENT.replace("was paid.\n", "was paid. <!-- ask Jo -->\n    also called: VENDOR\n")
    before = f"\ufeff{mine}".replace("\n", "\r\n")
    (path := write_intent(home, before)).chmod(0o640)
    shown = cli(*ENRICH, "--dry-run").stdout
    assert "Would add 2 names" in shown and path.read_bytes() == before.encode()
    said = " ".join(cli(*ENRICH).stdout.split())
    assert 'supplier Also called: "Payee, Name" Not: Supplier ID' in said and "Read these names" in said
    after = before.replace("VENDOR\r\n", 'VENDOR\r\n    Also called: "Payee, Name"\r\n    Not: Supplier ID\r\n')
    assert path.read_bytes() == after.encode() and path.stat().st_mode & 0o777 == 0o640
    again = cli.json(*ENRICH)
    assert (again["added"], again["written"], again["llm"]["cached"]) == ({}, False, True)
    assert again["llm"]["input_tokens"] == TOKENS[0]
    assert path.read_bytes() == after.encode() and len(model.requests) == 1
    assert list(path.parent.iterdir()) == [path]


def test_nothing_of_a_partners_is_sent_and_what_is_known_of_them_still_counts(cli, home, llm_server):
    declare(home, INTENT + "  Also called: Zzmine\n")
    text = payments(range(20), header=HEADER.replace("supplier", "Zzcreditor"), supplier="Zzfirm", payer="Zztown")
    load(home, "zzfile.csv", text, partner="zzpartner", map={"Zzcreditor": "supplier"})
    assert home.schema(TABLE).columns[2].headers == ["Zzcreditor"]
    home.configure(llm=llm_server.settings(send_values=True))
    llm_server.reply(answer(payer=(["Zzcreditor", "Paying Body"], []), supplier=([], ["zzcreditor"])))
    assert cli.json(*ENRICH)["added"] == {"payer": {"also_called": ["Paying Body"], "is_not": []}}
    [request] = llm_server.requests
    sent = json.dumps(request.body).lower()
    assert not any(mark in sent for mark in ("zz", "2025-03", "100.25", TABLE))
    assert request.fenced("intent")["fields"][2]["description"] == "Who was paid."


def test_nothing_in_the_answer_is_trusted(cli, home, model):
    write_intent(home, INTENT + "  Also called: Voucher\n  Not: Order No\n")
    unplain = ["", " ", "12", "A\n- evil: B", "A\u2028B", "A\u202eB", "\x1b[2J", "<!-- A", 'A"', "http://a", "x" * 61]
    model.reply(
        answer(
            payer=(
                [*unplain, "a b c d e f g h i", "Party", "Paid On", "voucher", "Both", " Käufer "],
                ["PAYER", "both"],
            ),
            supplier=(["Party", "Vendor", "vendor"], unplain),
            amount=([f"Sum {n}" for n in range(500)], []),
            reference=(["order_no", "A&#10"], ["Voucher"]),
            unknown=(["Anything"], []),
        )
    )
    added = cli.json(*ENRICH)["added"]
    assert {name: tuple(lists.values()) for name, lists in added.items()} == {
        "payer": (["Käufer"], []),
        "supplier": (["Vendor"], []),
        "amount": ([f"Sum {n}" for n in range(MAX_NAMES)], []),
        "reference": (["A&#10"], []),
    }
    assert home.pipeline.intents()[TABLE].other_names["reference"] == (("Voucher", "A&#10"), ("Order No",))
    assert cli.json(*ENRICH)["added"] == {}


def test_a_packaged_intent_is_copied_into_the_home(home, model):
    packaged = packaged_prompts() / "tables" / "events.music_events.md"
    before = packaged.read_text()
    model.reply(answer(sponsor=(["Underwritten By"], [])))
    assert not home.enrich_intent(packaged.stem, dry_run=True).path.exists()
    path = home.enrich_intent(packaged.stem).path
    assert path.is_relative_to(home.path) and packaged.read_text() == before
    assert path.read_text() == before + "  Also called: Underwritten By\n"


def test_a_wide_intent_is_asked_about_in_parts_and_a_failure_writes_nothing(cli, home, model):
    text = "## Fields\n" + "".join(f"- f{n}: Field {n}.\n" for n in range(25))
    path = write_intent(home, text)
    model.reply(answer(f0=(["First", "Shared"], [])), Status(401), answer(f24=(["Last", "Shared"], [])))
    error = cli.json(*ENRICH, code=1)["error"]
    assert "failed after 1 attempt" in error and KEY not in error and path.read_text() == text
    assert [each["also_called"] for each in cli.json(*ENRICH)["added"].values()] == [["First"], ["Last"]]
    assert [len(request.fenced("wanted")) for request in model.requests] == [20, 5, 5]


def test_an_edit_made_while_the_model_answers_is_kept(home, model):
    def edit_and_answer(_):
        write_intent(home, "## Fields\n- supplier: Who sold it.\n  Not: Vendor\n")
        return answer(supplier=(["Vendor", "Payee"], []), payer=(["Buyer"], []))

    write_intent(home, INTENT)
    model.reply(edit_and_answer)
    assert home.enrich_intent(TABLE).path.read_text().endswith("Who sold it.\n  Not: Vendor\n  Also called: Payee\n")


def test_it_says_what_is_missing(cli, home):
    assert f"declare {TABLE} --draft" in cli.json(*ENRICH, code=1)["error"]
    write_intent(home, "Payments.\n")
    assert "has no fields" in cli.json(*ENRICH, code=1)["error"]
    write_intent(home, INTENT)
    error = cli.json(*ENRICH, code=1)["error"]
    assert "llm: {model:" in error and "SKILL.md" in error
