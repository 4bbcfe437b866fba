"""A real daemon with three code locations: a home, a user's project that follows its table, and a host of a second."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import dagster as dg
import yaml

from event_pipeline.defs.names import LOCATION
from event_pipeline.settings import SETTINGS_FILE
from event_pipeline_tests.defs.test_up import eventually
from event_pipeline_tests.homes import TABLE, sales

FOLLOWER = """
import dagster as dg
from event_pipeline.defs.commits import on_change

@dg.asset(deps=[["iceberg", "shop", "sales"]], automation_condition=on_change())
def mine(): ...

@dg.asset(deps=[["iceberg", "shop", "sales"]], automation_condition=on_change())
def without_a_sensor(): ...

sensor = dg.AutomationConditionSensorDefinition(
    "my_automation", target=[mine], default_status=dg.DefaultSensorStatus.RUNNING, minimum_interval_seconds=2
)
defs = dg.Definitions(assets=[mine, without_a_sensor], sensors=[sensor], executor=dg.in_process_executor)
"""
HOST = """
import dagster as dg
from event_pipeline import EventPipelineComponent

component = EventPipelineComponent(home="second", prefix="second")
defs = dg.Definitions.merge(dg.build_defs_for_component(component), dg.Definitions(executor=dg.multiprocess_executor))
"""
REPORT = {
    "title": "Sales",
    "tables": [TABLE],
    "figures": "SELECT 'north' AS region, count(*) AS sales FROM shop.sales",
    "recipients": {"north": "ada@example.com"},
}


def test_another_location_follows_a_table_and_a_host_runs_a_home_to_its_report(home, tmp_path):
    second, folder = tmp_path / "second", tmp_path / "instance"
    settings = {
        "feeds": [{"name": "inbox", "sources": ["inbox"], "table": TABLE}],
        "sensors": {"interval_seconds": 2, "quiet_seconds": 0},
        "reports": {"regions": ["north", "south"], "send": {"sales": REPORT}},
    }
    home.write(SETTINGS_FILE, yaml.safe_dump(settings), second)
    first = home.write("a.csv", sales(1, 5))
    ingest = [sys.executable, "-c", "from event_pipeline.cli.main import main; main()", "ingest"]
    subprocess.run(
        [*ingest, first, "--partner", "acme", "--table", TABLE, "--yes"],
        env=os.environ | {"EVENT_PIPELINE_HOME": str(second)},
        check=True,
    )
    home.write("b.csv", sales(6, 5), second / "inbox" / "acme")
    home.load("c.csv", sales(1, 3))
    home.write("dagster.yaml", "telemetry: {enabled: false}\n", folder)
    files = [home.write(name, text, tmp_path).name for name, text in {"follower.py": FOLLOWER, "host.py": HOST}.items()]
    locations = [{"python_module": LOCATION}, *({"python_file": name} for name in files)]
    home.write("workspace.yaml", yaml.safe_dump({"load_from": locations}), tmp_path)

    with (
        dg.DagsterInstance.local_temp(str(folder)) as instance,
        subprocess.Popen(
            [Path(sys.executable).with_name("dagster-daemon"), "run", "-w", "workspace.yaml"],
            cwd=tmp_path,
            env=os.environ | {"DAGSTER_HOME": str(folder)},
            start_new_session=True,
        ) as daemon,
    ):

        def latest(*key):
            event = instance.get_latest_materialization_event(dg.AssetKey(key))
            return event and event.asset_materialization

        def rows(*prefix):
            found = latest(*prefix, "iceberg", "shop", "sales")
            return found and found.metadata["dagster/row_count"].value

        try:
            eventually(lambda: latest("mine"))
            eventually(lambda: rows("second") == 10)
            eventually(lambda: latest("second", "reports", "sales"))
            assert rows() == 3 and not latest("without_a_sensor")
            assert not instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]))
        finally:
            os.killpg(daemon.pid, signal.SIGKILL)
