"""Through the real sensors and assets."""

import json
import logging

import dagster as dg
from click.testing import CliRunner

from event_pipeline.cli.main import main
from event_pipeline.core.approve import decisions
from event_pipeline.plans.edits import parse_edits
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.integrations.snowflake.copies import copied_rows


def watch_all(deployment):
    """The causes of the ticks that failed."""
    causes = []
    for sensor in deployment.defs.sensors:
        if sensor.name.startswith("watch"):
            try:
                deployment.tick(sensor.name)
            except dg.Failure as failure:
                causes.append(failure.description)
    return causes


def run_all(deployment):
    home = deployment.home
    for _ in range(5):
        assert all(run.success for run in deployment.run_due())
        if not home.pending():
            return
        plan = home.stored_plan(home.pending()[0])
        unsure = [f"{column.source}={column.target}" for column in plan.columns if column.decision == "ask"]
        decisions.approve(home.pipeline, plan.id, parse_edits(plan, maps=unsure), "Ada")


def test_three_sources_fill_one_table_and_its_snowflake_copy(
    home,
    dagster,
    drive_folder,
    sharepoint_folder,
    s3_with_queue,
    fake_snowflake,
):
    places = (drive_folder, sharepoint_folder, s3_with_queue)
    feed = {"name": "inbox", "table": TABLE, "sources": [place.sources()[0] for place in places]}
    fake_snowflake.copy_tables(home, TABLE, feeds=[feed], **drive_folder.sections(), **sharepoint_folder.sections())
    header = "sale_id,item,price,sold_on"
    drive_folder.put("acme/march.csv", sales(1, 20))
    with sharepoint_folder.outage():
        [cause] = watch_all(dagster)
    run_all(dagster)
    assert "503" in cause and len(home.rows()) == 20

    sharepoint_folder.put("acme/copy of march.csv", sales(1, 20))
    sharepoint_folder.put("bolt/export.csv", sales(21, 20).replace(header, "Sale No,Item Name,Unit Price,Date Sold"))
    s3_with_queue.put("cogs/März 1.csv", sales(41, 20).replace(header, "saleId,ITEM,Price,soldOn").replace(",", ";"))
    for _ in range(2):
        assert watch_all(dagster) == []
        run_all(dagster)
    [request] = dagster.tick("run_snowflake").run_requests
    job = dagster.defs.resolve_job_def("sync_snowflake")
    assert job.execute_in_process(instance=dagster.instance, asset_selection=request.asset_selection).success

    partners = ["acme"] * 20 + ["bolt"] * 20 + ["cogs"] * 20
    expected = [(n, f"item {n % 7}", f"{n % 50}.25", f"2025-03-{13 + n % 15}", partners[n - 1]) for n in range(1, 61)]
    for rows in (home.rows(), copied_rows(home)):
        found = [(r["sale_id"], r["item"], str(r["price"]), str(r["sold_on"]), r["_partner"]) for r in rows]
        assert sorted(found) == expected
    assert list(home.types()) == header.split(",")


def test_no_secret_is_shown_logged_or_stored(
    home,
    dagster,
    site,
    s3,
    drive_folder,
    sharepoint_folder,
    monkeypatch,
    caplog,
    capfd,
):
    caplog.set_level(logging.DEBUG)
    for name in ("URL_KEY", "URL_TOKEN", "URL_PASSWORD", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, f"planted-{name}")
    places = (site, s3, drive_folder, sharepoint_folder)
    for number, place in enumerate(places):
        place.put("acme/a.csv", sales(10 * number, 3))
    url = site.uri.replace("//", "//ada:${URL_PASSWORD}@") + "?key=${URL_KEY}"
    sources = [{"uri": url, "partner": "acme", "headers": {"X-Token": "${URL_TOKEN}"}}, *(p.uri for p in places[1:])]
    sections = drive_folder.sections() | sharepoint_folder.sections()
    home.configure(feeds=[{"name": "inbox", "table": TABLE, "sources": sources}], **sections)
    private_key = json.loads(sections["drive"]["key"])["private_key"].splitlines()[2]

    def command(*words):
        return CliRunner().invoke(main, words, catch_exceptions=False).output

    assert watch_all(dagster) == []
    dagster.run_due()
    shown = [command("plan", home.pending()[0], "--json"), command("doctor")]
    run_all(dagster)
    with site.outage(), s3.outage(), drive_folder.outage(), sharepoint_folder.outage():
        causes = watch_all(dagster)
        assert len(causes) == 4
        shown += [*causes, command("doctor", "--json"), command("ingest", f"{site.uri}?key=planted-typed")]
    shown += [command("files", "--json"), repr([home.rows(), home.pipeline.settings]), caplog.text, *capfd.readouterr()]
    shown += [f"{sensor.name} {sensor.description}" for sensor in dagster.defs.sensors]
    shown += [repr(dagster.instance.all_logs(run.run_id)) for run in dagster.instance.get_runs()]
    shown += [path.read_bytes().decode("latin-1") for path in home.pipeline.settings.state.rglob("*") if path.is_file()]

    assert len(home.rows()) == 12
    assert (site.calls[0].query, site.calls[0].headers["X-Token"]) == ({"key": "planted-URL_KEY"}, "planted-URL_TOKEN")
    for secret in ("planted-", private_key, sections["sharepoint"]["client_secret"]):
        assert [text[max(0, text.find(secret) - 200) :][:300] for text in shown if secret in text] == []
