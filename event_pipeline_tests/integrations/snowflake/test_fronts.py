import dagster as dg

from event_pipeline.defs.names import table_key
from event_pipeline.integrations.snowflake.defs import snowflake_key
from event_pipeline.integrations.snowflake.doctor import findings
from event_pipeline_tests.commands import Cli
from event_pipeline_tests.defs.deployments import Deployment, plan_page
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.integrations.snowflake.copies import ask, copied_rows, iceberg_rows
from event_pipeline_tests.snowflake_server import KEY_PASSWORD
from event_pipeline_tests.web.visitors import Visitor


def test_the_sensor_runs_the_asset_after_each_commit(copying):
    home, deployment, key = copying, Deployment(copying), snowflake_key(TABLE)
    assert not deployment.tick("run_snowflake").run_requests
    for commit in (lambda: home.load("a.csv", sales(1, 5)), lambda: home.approve(home.rename(TABLE, "item", "x"))):
        commit()
        [request] = deployment.tick("run_snowflake").run_requests
        job = deployment.defs.resolve_job_def("sync_snowflake")
        job.execute_in_process(instance=deployment.instance, asset_selection=request.asset_selection)
        assert copied_rows(home) == iceberg_rows(home)
        assert not deployment.tick("run_snowflake").run_requests
    assert deployment.latest(*key.path)["dagster/row_count"] == 5
    assert deployment.defs.resolve_asset_graph().get(key).parent_keys == {table_key(TABLE)}
    dg.Definitions.validate_loadable(deployment.defs)


def test_every_front_shows_the_ddl_that_the_sync_then_runs(copying):
    home, cli, deployment = copying, Cli(), Deployment(copying)
    home.load("a.csv", sales(1, 5))
    assert "copied (5 rows, 5 sent)" in " ".join(cli("snowflake", "sync").stdout.split())
    run = deployment.launch(deployment.batch(b=sales(6, 5, ",courier", ",Swift Post")))
    [plan] = home.pending()

    [statement] = cli.json("plan", plan)["snowflake_ddl"]
    for shown in (cli("plan", plan).stdout, plan_page(run), Visitor(home).open(f"/plans/{plan}").text):
        assert statement in shown
    home.approve(plan)
    assert [done["ddl"] for done in cli.json("snowflake", "sync", TABLE)] == [[statement]]
    assert "not under `snowflake.tables`" in cli("snowflake", "sync", "shop.other", code=1).output


def test_setup_prints_the_public_key_alone(copying, fake_snowflake):
    printed = Cli()("snowflake", "setup").stdout
    assert "RSA_PUBLIC_KEY = 'MIIBIjAN" in printed
    assert KEY_PASSWORD not in printed and fake_snowflake.settings["private_key"].split("\n")[3] not in printed


def test_doctor_names_what_is_missing(home, fake_snowflake):
    fake_snowflake.copy_tables(home, TABLE)
    assert [found.problem for found in findings(home.pipeline)] == [None] * 4
    ask(home, "DROP SCHEMA shop")
    [problem] = [found.problem for found in findings(home.pipeline) if found.problem]
    assert "SHOP" in problem and "snowflake setup" in problem
    fake_snowflake.settings["private_key_password"] = "mistyped"
    fake_snowflake.configure(home)
    [found] = findings(home.pipeline)
    assert "cannot be read" in found.problem and "mistyped" not in found.problem
