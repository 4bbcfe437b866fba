import getpass

from event_pipeline.settings import HOME_VARIABLE
from event_pipeline_tests.homes import TABLE, sales

INTO = ("--table", TABLE, "--partner", "acme")


def test_a_file_waits_is_approved_and_loads_through_dagster(real_cli, home):
    path = home.write("a.csv", sales(1, 5))
    [held] = real_cli.json("ingest", path, *INTO, code=3)
    assert (held["file"], held["status"]) == (str(path), "held")
    assert real_cli.json("tables") == []
    [plan] = real_cli.json("plans")
    assert plan["id"] == held["plan"] and plan["ddl"][0].startswith("CREATE TABLE")

    [loaded] = real_cli.json("approve", plan["id"])
    assert loaded["rows"] == {"read": 5, "loaded": 5, "quarantined": 0}
    [table] = real_cli.json("tables")
    assert (table["name"], table["version"], table["rows"]) == (TABLE, 1, 5)
    assert table["metadata_location"].endswith(".metadata.json")


def test_exit_codes(cli, home):
    good, wider = home.write("a.csv", sales(1, 5)), home.write("b.csv", sales(6, 5, ",colour", ",red"))
    cli("ingest", good, *INTO, "--yes")
    assert cli.json("ingest", good, *INTO)[0]["status"] == "duplicate"
    cli("ingest", wider, *INTO, code=3)
    cli("ingest", wider, home.write("c.csv", b"\0\1\2" * 99), *INTO, code=1)


def test_a_rejected_file_counts_as_failed(cli, home):
    [turned_away] = cli.json("reject", home.send("a.csv", sales(1, 5)).plan, "--reason", "not ours")
    assert (turned_away["status"], turned_away["reason"]) == ("rejected", "not ours")
    assert cli.json("ingest", home.drop, *INTO, code=1)[0]["status"] == "rejected"


def test_the_history_says_who_approved(cli, home):
    cli("ingest", home.write("a.csv", sales(1, 5)), *INTO, "--yes")
    cli("approve", home.send("b.csv", sales(6, 5, ",colour", ",red")).plan, "--by", "Ada")
    cli("approve", home.send("c.csv", sales(11, 5, ",weight", ",1.5")).plan, "--new", "weight=kilos")
    approvers = [version["approved_by"] for version in cli.json("schema", TABLE, "--history")]
    assert approvers == [f"{getpass.getuser()} (--yes)", "Ada", getpass.getuser()]


def test_every_edit_reaches_the_plan(cli, home):
    held = home.send("a.csv", "code,day,note,size\n1,03/04/2025,x,7\n2,05/04/2025,y,8\n")
    [question] = cli.json("plan", held.plan)["questions"]
    assert "--answer" in cli.json("approve", held.plan, code=1)["error"]
    edits = ("--type", "code=text", "--skip", "note", "--new", "size=width", "--answer", f"{question['id']}=dmy")
    [receipt] = cli.json("approve", held.plan[:6], *edits, "--table", "shop.other")
    assert receipt["mapping"] == {"code": "code", "day": "day", "note": None, "size": "width"}
    first = home.rows("shop.other")[0]
    assert (first["code"], str(first["day"]), first["width"]) == ("1", "2025-04-03", 7)

    held = home.send("b.csv", "code,day,girth\n3,2025-04-20,9\n", table="shop.other")
    cli("approve", held.plan, "--map", "girth=width")
    assert home.column("width", "shop.other") == [7, 8, 9]


def test_a_feed_names_the_table(cli, home):
    home.configure(feeds=[{"name": "inbox"}, {"name": "tills", "table": "shop.tills"}])
    [receipt] = cli.json("ingest", home.write("a.csv", sales(1, 5)), "--feed", "tills", code=3)
    assert receipt["table"] == "shop.tills"


def test_a_dry_run_records_nothing(cli, home):
    home.load("a.csv", sales(1, 5))
    paths = home.write("b.csv", sales(6, 5)), home.write("c.csv", sales(11, 5, ",colour", ",red"))
    known, wider = cli.json("ingest", *paths, *INTO, "--dry-run", code=3)
    assert (known["status"], wider["status"]) == ("loaded", "held")
    assert wider["proposal"]["diff"] == ["+ colour text"]
    shown = cli("ingest", *paths, *INTO, "--dry-run", code=3).stdout
    assert "would load" in shown and "ADD COLUMN colour" in shown and "event-pipeline plan" not in shown
    assert (len(home.rows()), home.pending(), len(cli.json("files"))) == (5, [], 1)


def test_looking_leaves_an_untouched_folder_untouched(cli, home, tmp_path, monkeypatch):
    (empty := tmp_path / "empty").mkdir()
    monkeypatch.setenv(HOME_VARIABLE, str(empty))
    assert [cli.json(command) for command in ("plans", "tables", "files")] == [[], [], []]
    assert cli.json("query", "SELECT 1 AS one") == [{"one": 1}]
    cli("ingest", home.write("a.csv", sales(1, 5)), *INTO, "--dry-run", code=3)
    assert list(empty.iterdir()) == []


def test_many_receipts_are_summarised_and_no_failure_hides(cli, home):
    home.configure(tables={TABLE: {"check_volume": False}})
    for number in range(40):
        home.write(f"{number}.csv", sales(number * 5, 5))
    home.write("broken.csv", b"\0\1\2" * 99)
    shown = cli("ingest", home.drop, *INTO, "--yes", code=1).stdout
    assert len(shown.splitlines()) < 12
    assert "broken.csv" in shown and f"200 rows into {TABLE}" in shown and "40 loaded" in shown


def test_every_reading_flag_reaches_the_file(cli, home):
    held = home.send("a.csv", "a!b\ntown!size\nŁódź!4\ntest!5\nUlm!ask\nKiel!7\nTotal!2\n".encode("iso8859-2"))
    flags = ("--header-row", 2, "--separator", "!", "--encoding", "latin2", "--leave-out", "test", "--null-word", "ask")
    assert "no workbook" in cli.json("approve", held.plan, "--sheet", "Data", code=1)["error"]
    cli.json("approve", held.plan, "--header-row", 1, "--separator", "b", code=3)
    [further] = cli.json("approve", home.pending()[0], *flags, "--keep-rows", code=3)
    cli("approve", further["plan"])
    assert [(row["town"], row["size"]) for row in home.rows()] == [
        ("Łódź", 4),
        ("Ulm", None),
        ("Kiel", 7),
        ("Total", 2),
    ]
