"""Follows the how-to pages about declared tables, with their very files and commands."""

import re
import shlex
import textwrap
from pathlib import Path

import pytest

from event_pipeline_tests.manual import DOCS

HELD = 3
ORDERS = "order_id,product,quantity,Coupon\n1,Kettle,2,SUMMER\n2,Mixer,20,WELCOME\n3,Toaster,1,WINTER\n"


def section(page, heading=""):
    """With no heading, the whole page."""
    text = (DOCS / "how-to" / page).read_text()
    return text.split(f"\n## {heading}\n")[1].split("\n## ")[0] if heading else text


def blocks(text, language):
    return [textwrap.dedent(block) for block in re.findall(rf"```{language}\n(.*?) *```", text, re.DOTALL)]


def follow(cli, text, ingest_code=0):
    """Returns all that the commands print."""
    printed = ""
    for command in "".join(blocks(text, "sh")).splitlines():
        _, *words = shlex.split(command)
        if "PLAN" in words:
            [plan] = cli.json("plans")
            words[words.index("PLAN")] = plan["id"]
        printed += cli(*words, code=ingest_code if words[0] == "ingest" else 0).stdout
    return printed


def write_intent(home, table, text):
    home.write(f"{table}.md", text, home.path / "prompts" / "tables")


def values(cli, sql):
    return [row["v"] for row in cli.json("query", sql)]


def test_a_new_table_is_declared(cli, home):
    steps = section("declare-a-table.md", "A new table")
    write_intent(home, "shop.orders", *blocks(steps, "markdown"))
    follow(cli, steps)
    assert [(table.name, table.rows) for table in home.tables()] == [("shop.orders", 0)]


def test_a_table_with_rows_is_declared_and_gains_a_rule_and_a_field(cli, home):
    page, query = "declare-a-table.md", "SELECT {} AS v FROM shop.orders ORDER BY order_id".format
    Path("acme.csv").write_text(ORDERS)
    cli("ingest", "acme.csv", "--partner", "acme", "--table", "shop.orders", "--yes")
    intent, field = blocks(section(page), "markdown")

    write_intent(home, "shop.orders", intent)
    follow(cli, section(page, "A table that already has rows"))
    assert values(cli, query("item")) == ["Kettle", "Mixer", "Toaster"]

    write_intent(home, "shop.orders", intent := intent.replace("1 to 50", "1 to 10"))
    follow(cli, section(page, "Change a rule"))
    assert values(cli, query("item")) == ["Kettle", "Toaster"]

    write_intent(home, "shop.orders", intent + field)
    printed = follow(cli, section(page, "Add a field, and fill it for past rows"))
    assert re.search("acme +Coupon", printed) and re.search("other +Coupon", printed)
    assert values(cli, query("discount_code")) == ["SUMMER", "WINTER"]


@pytest.mark.parametrize(
    ("heading", "ingest_code", "rows"),
    [
        ("Make one amount from debit and credit", HELD, ["North 2025-01-06 -900.00", "North 2025-01-07 1250.50"]),
        (
            "Turn months as headers into rows",
            HELD,
            [
                "South 2025-01-01 -700.00",
                "South 2025-01-01 980.00",
                "South 2025-02-01 -700.00",
                "South 2025-02-01 1010.25",
            ],
        ),
        ("Fill a field with a constant", 0, ["East 2025-01-08 410.00"]),
        ("Leave out some rows", 0, ["West 2025-01-09 300.00"]),
    ],
)
def test_a_file_is_reshaped(cli, home, heading, ingest_code, rows):
    write_intent(home, "books.entries", *blocks(section("reshape-a-file.md"), "markdown"))
    home.approve(home.declare("books.entries"))
    steps = section("reshape-a-file.md", heading)
    Path(re.findall(r"`(\w+\.csv)`", steps)[0]).write_text(*blocks(steps, "csv"))
    follow(cli, steps, ingest_code)
    assert values(cli, "SELECT concat_ws(' ', branch, booked_on, amount) AS v FROM books.entries ORDER BY v") == rows
