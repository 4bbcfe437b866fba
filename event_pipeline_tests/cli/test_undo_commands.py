import json
from datetime import UTC, datetime, timedelta, timezone

from event_pipeline_tests.homes import TABLE, sales


def test_query_reads_an_earlier_version_or_time_in_its_schema(cli, home):
    home.load("a.csv", sales(1, 2))
    then = datetime.now(UTC)
    home.load("b.csv", sales(3, 1) + "4,x,oops,2025-03-14\n")
    home.approve(home.rename(TABLE, "price", "cost"))
    home.load("c.csv", sales(5, 1))
    sql, bad = "SELECT count(price) n FROM sales", "SELECT count(*) n FROM shop_quarantine.sales"

    assert cli.json("query", sql, "--as-of-version", 1) == [{"n": 3}]
    assert cli.json("query", sql.replace("price", "cost"), "--as-of-version", 2) == [{"n": 4}]
    assert cli.json("query", sql, "--as-of", then.astimezone(timezone(timedelta(hours=5)))) == [{"n": 2}]
    bare = cli("query", sql, "--as-of", then.replace(tzinfo=None), "--json")
    assert json.loads(bare.stdout) == [{"n": 2}] and "no zone is UTC" in bare.stderr
    assert [cli.json("query", bad, *at)[0]["n"] for at in (["--as-of", then], ["--as-of-version", 2])] == [0, 1]
    assert "did not exist" in cli("query", sql, "--as-of", "2001-01-01", code=1).output
    assert "no version 3" in cli("query", sql, "--as-of-version", 3, code=1).output
    assert "is not a time" in cli("query", sql, "--as-of", "noon", code=2).output


def test_forget_warns_first_and_expires_earlier_versions(cli, home):
    home.load("a.csv", sales(1, 2))
    home.load("b.csv", sales(3, 2), partner="beta")
    assert cli("forget", "--partner", "beta").stdout.startswith("This cannot be undone.")
    cli("approve", *home.pending())
    cli("forget", "--finish")
    sql = f"SELECT count(*) n FROM {TABLE}"
    assert cli.json("query", sql, "--as-of-version", 2) == [{"n": 2}]
    assert "expired" in cli("query", sql, "--as-of-version", 1, code=1).output
    cli("schema", TABLE, "--history")


def test_mappings_go_out_and_come_back(cli, home, tmp_path):
    home.load("a.csv", sales(1, 2))
    path = tmp_path / "mappings.yaml"
    cli("mappings", "export", TABLE, "--output", path)
    assert cli("mappings", "export").stdout == path.read_text()
    assert cli.json("mappings", "import", path)[0]["status"] == "unchanged"
    path.write_text(path.read_text().replace("acme", "beta"))
    assert "Applied plan" in cli("mappings", "import", path).stdout
    path.write_text(path.read_text().replace(TABLE, "shop.copy"))
    assert "CREATE TABLE" in cli("mappings", "import", path, code=3).stdout
