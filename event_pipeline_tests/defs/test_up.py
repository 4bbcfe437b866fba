"""The real webserver, daemon and launcher, driven through the UI's own API."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import dagster as dg
import pytest
import yaml

from event_pipeline.defs.names import LOCATION, batch_lock
from event_pipeline_tests.homes import TABLE, sales

UP = [sys.executable, "-c", "from event_pipeline.cli.main import main; main()", "up", "--port"]
REVIEW = """mutation($config: RunConfigData, $location: String!) { launchRun(executionParams: {runConfigData: $config,
  selector: {repositoryLocationName: $location, repositoryName: "__repository__", jobName: "review"}
}) { __typename } }"""
BACKFILL = """mutation($batches: [String!]) { launchPartitionBackfill(backfillParams: {partitionNames: $batches,
  assetSelection: [{path: ["inbox", "iceberg_table"]}]}) { ... on LaunchBackfillSuccess { backfillId } } }"""
RERUN = """mutation($run: String!) {
  launchRunReexecution(reexecutionParams: {parentRunId: $run, strategy: ALL_STEPS}) { __typename } }"""
MINE = """
import dagster as dg
from event_pipeline.defs.commits import on_change

@dg.asset(deps=[["iceberg", "shop", "sales"]], automation_condition=on_change())
def mine(): ...
"""


def ask(port, query, **variables):
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        body = json.dumps({"query": query, "variables": variables})
        connection.request("POST", "/graphql", body, {"Content-Type": "application/json"})
        return json.load(connection.getresponse())["data"]


def eventually(look, pause=0.5):
    for _ in range(int(180 / pause)):
        with suppress(OSError):
            if found := look():
                return found
        time.sleep(pause)
    pytest.fail("it never happened")


def living():
    """Each process's parent and group, by its id."""
    listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,pgid=,stat="], text=True)
    rows = [line.split() for line in listing.splitlines()]
    return {int(pid): (int(parent), int(group)) for pid, parent, group, state in rows if not state.startswith("Z")}


def children(process):
    return [pid for pid, (parent, _) in living().items() if parent == process.pid]


def is_empty(group):
    return all(found != group for _, found in living().values())


@contextmanager
def started(port, folder):
    with subprocess.Popen([*UP, str(port)], cwd=folder, stdout=-1, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def up(home, port, tmp_path):
    home.configure(
        feeds=[{"name": "inbox", "sources": ["inbox"], "table": TABLE}],
        sensors={"interval_seconds": 1, "quiet_seconds": 0},
        dagster={"definitions": ["mine.py", "clash.py"]},
    )
    home.write("mine.py", MINE, home.path)
    home.write("clash.py", "import dagster as dg\n@dg.job\ndef maintenance(): ...\n", home.path)
    home.write("a.csv", sales(1, 5), home.path / "inbox" / "acme")
    with started(port, tmp_path) as process:
        yield process


def test_from_a_dropped_file_to_a_table_and_the_users_own_asset(home, dagster, port, up):
    def finished(count):
        runs = [run for run in dagster.instance.get_runs() if run.asset_selection != {dg.AssetKey("mine")}]
        return len(runs) == count and all(run.is_finished for run in runs) and runs

    def backfill():
        batches = dagster.instance.get_dynamic_partitions("inbox_batches")
        assert ask(port, BACKFILL, batches=batches)["launchPartitionBackfill"]["backfillId"]

    [first] = eventually(lambda: finished(1))
    eventually(lambda: ask(port, "{ version }"))
    backfill()
    eventually(lambda: finished(2))
    assert home.pipeline.lake.open(TABLE) is None

    form = {"ops": {"decide": {"config": {"plan": home.pending()[0], "decision": "approve"}}}}
    assert ask(port, REVIEW, config=form, location=LOCATION)["launchRun"]["__typename"] == "LaunchRunSuccess"
    assert [run.job_name for run in eventually(lambda: finished(4))[:2]] == ["load_inbox", "review"]
    table = {"assetKey": {"path": ["iceberg", "shop", "sales"]}}
    eventually(lambda: table in ask(port, "{ assetNodes { assetKey { path } } }")["assetNodes"])
    eventually(lambda: dagster.instance.get_latest_materialization_event(dg.AssetKey("mine")))

    backfill()
    assert ask(port, RERUN, run=first.run_id)["launchRunReexecution"]["__typename"] == "LaunchRunSuccess"
    assert all(run.is_success for run in eventually(lambda: finished(6)))
    assert home.column("sale_id") == [1, 2, 3, 4, 5]

    [group] = children(up)
    up.send_signal(signal.SIGINT)
    printed = up.communicate(timeout=60)[0]
    assert up.returncode == 0 and f"http://127.0.0.1:{port}" in printed and "Traceback" not in printed
    assert "clash.py is left out" in printed and "mine.py" not in printed
    eventually(lambda: is_empty(group))


def test_a_backfill_that_is_starting_when_it_stops_holds_nothing_up_after_a_restart(home, dagster, port, tmp_path):
    def runs(*statuses):
        return dagster.instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus[each] for each in statuses]))

    home.load("first.csv", sales(1, 5))
    dagster.run_due()
    batch = dagster.batch(second=sales(6, 5))
    # The sensor leaves the batch alone meanwhile, and the run gets no further than its start.
    with home.pipeline.ledger.locks.hold(batch_lock(batch)), started(port, tmp_path) as process:
        eventually(lambda: ask(port, "{ version }"))
        assert ask(port, BACKFILL, batches=[batch])["launchPartitionBackfill"]["backfillId"]
        [cut_off] = eventually(lambda: runs("STARTING", "STARTED"), pause=0.05)
        [group] = children(process)
        os.killpg(group, signal.SIGKILL)
    assert not dagster.instance.get_run_by_id(cut_off.run_id).is_finished

    with started(port, tmp_path):
        eventually(lambda: len(home.rows()) == 10)
        assert dagster.instance.get_run_by_id(cut_off.run_id).is_failure


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_it_even_while_it_starts(up, how):
    [group] = eventually(lambda: children(up))
    eventually(lambda: sum(found == group for _, found in living().values()) > 1)
    up.send_signal(how)
    assert up.wait(60) == (0 if how == signal.SIGTERM else -how)
    eventually(lambda: is_empty(group))


def test_a_port_in_use_gets_a_short_message(home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = subprocess.run([*UP, str(taken.getsockname()[1])], capture_output=True, text=True, timeout=60)
    assert done.returncode and "already in use" in done.stderr and "Traceback" not in done.stderr


def test_the_workspace_names_the_location_that_review_links_use():
    workspace = yaml.safe_load((Path(__file__).parents[2] / "workspace.yaml").read_text())
    assert workspace == {"load_from": [{"python_module": LOCATION}]}
