import json
import shlex

import fastavro

from event_pipeline.cli.text import wrapped
from event_pipeline_tests.homes import TABLE, sales


def commands_in(text):
    return [shlex.split(line)[1:] for line in text.splitlines() if line.strip().startswith("event-pipeline ")]


def test_a_plan_puts_unsure_headers_first_and_its_commands_work(cli, home):
    home.load("a.csv", sales(1, 20))
    held = home.send("b.csv", sales(21, 20, ",colour", ",red").replace("price", "list price"))
    page = cli("plan", held.plan).stdout
    mapping = page.partition("Mapping\n")[2].splitlines()
    assert mapping[0].split()[:5] == ["unsure", "list", "price", "->", "price"]
    assert [line.split()[0] for line in mapping[1:4]] == ["file:", "table:", "why:"]
    for part in ("+ colour text", "ADD COLUMN colour STRING", "Preview (20 rows)", "b.csv"):
        assert part in page
    assert max(map(len, page.splitlines())) <= 80

    _, keep_apart, _ = commands_in(page)
    assert cli.json(*keep_apart)[0]["mapping"]["list price"] == "list_price"
    afterwards = cli("plan", held.plan).stdout
    assert "approved by" in afterwards and "event-pipeline approve" not in afterwards


def test_partners_text_stays_text(cli, home):
    content = 'id,"[red]na\x1b[31mme"\n1,[bold]x[/nope]\n2,\x1b]0;title\x07\u202e\n'
    path = home.write("a\x1b[2J[link].csv", content)
    pages = [cli("ingest", path, "--table", TABLE, "--partner", "p\x1b[1m", code=3), cli("plans")]
    pages += [plan := cli("plan", home.pending()[0]), cli("approve", home.pending()[0]), cli("files")]
    pages += [cli("schema", TABLE), cli("schema", TABLE, "--history"), rows := cli("query", f"FROM {TABLE}")]
    pages += [cli("query", f"SELECT _partner::INT FROM {TABLE}", code=1)]
    for page in pages:
        assert not set(page.output) & set("\x1b\x07\u202e")
    # The runner would strip a colour code that got through, so look for its visible form.
    assert "a\\x1b[2J[link].csv" in pages[0].stdout and "p\\x1b[1m" in pages[-1].stderr
    assert "[bold]x[/nope]" in plan.stdout and "[bold]x[/nope]" in rows.stdout


def test_commands_are_never_broken():
    command = "event-pipeline approve 0123456789ab --answer date=dmy"
    assert wrapped(f"Settle it with: {command}", 20) == ["Settle it with:", f"  {command}"]
    assert "`event-pipeline files`" in wrapped("Afterwards `event-pipeline files` shows more.", 12)


def test_files_are_filtered_and_paged(cli, home):
    for number in range(5):
        home.load(f"{number}.csv", sales(number * 5, 5))
    home.send("wide.csv", sales(50, 5, ",colour", ",red"), partner="other")

    def names(*words):
        return [receipt["file"].rpartition("/")[2] for receipt in cli.json(*words)]

    assert names("files", "--status", "held") == names("files", "--partner", "other") == ["wide.csv"]
    assert names("files", "--search", "3.CSV") == ["3.csv"]
    assert names("files", "--table", "shop.none") == []
    assert names("files", "--partner", "other", "--status", "failed") == []
    assert cli.json("files", "--partner", "acne", code=1)["error"].endswith('"acne". The partners are: acme, other.')
    [older] = commands_in(cli("files", "--status", "loaded", "--limit", 3).stdout)
    assert names(*older) == ["1.csv", "0.csv"]
    assert commands_in(cli(*older).stdout) == []


def test_a_schema_in_each_form(cli, home):
    home.load("a.csv", sales(1, 5))
    home.load("b.csv", sales(6, 5, ",Wrapping Colour", ",red"))
    assert cli.json("schema", TABLE)["columns"][-1]["headers"] == ["Wrapping Colour"]
    assert cli("schema", TABLE, "--diff", 1, 2).stdout == "+ wrapping_colour text\n"
    assert len(cli.json("schema", TABLE, "--version", 1)["columns"]) == 4
    latest = fastavro.parse_schema(json.loads(cli("schema", TABLE, "--avro").stdout))
    assert len(latest["fields"]) == len(cli.json("schema", TABLE, "--avro", "--version", 1)["fields"]) + 1
    assert "no version 9" in cli.json("schema", TABLE, "--diff", 1, 9, code=1)["error"]
