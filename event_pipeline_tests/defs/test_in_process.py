import signal

import dagster as dg
import psutil
import pytest
import sqlalchemy as sa

from event_pipeline.core import run
from event_pipeline.core.approve import decisions
from event_pipeline.defs.in_process import run_batch
from event_pipeline.defs.instance import open_instance
from event_pipeline.errors import PipelineError
from event_pipeline_tests.defs.processes import paused_ingest, start_ingest
from event_pipeline_tests.homes import sales


def statuses(instance):
    return [run.status.value for run in instance.get_runs()]


def test_it_uses_the_given_pipeline_records_the_run_and_prints_nothing(home, dagster, capfd):
    home.load("first.csv", sales(1, 5))
    batch, steps = dagster.batch(second=sales(6, 5), broken=bytes(range(256))), []
    home.configure(feeds=[{"name": "other"}])
    home.pipeline.progress = lambda what, done, total: steps.append(what)
    run_batch(home.pipeline, batch)
    assert "Loading" in steps and statuses(dagster.instance) == ["SUCCESS"]
    assert dagster.latest("iceberg", "shop", "sales")["dagster/row_count"] == 10
    assert tuple(capfd.readouterr()) == ("", "")
    assert dagster.instance.get_settings("telemetry") == {"enabled": False}


def test_a_rejected_batch_is_no_error_to_the_caller(home, dagster, capfd):
    receipt = home.send("a.csv", sales(1, 5))
    decisions.reject(home.pipeline, receipt.plan, "not ours", "Ada")
    run_batch(home.pipeline, receipt.batch)
    assert statuses(dagster.instance) == ["SUCCESS"] and tuple(capfd.readouterr()) == ("", "")


@pytest.mark.parametrize("error", [PipelineError("The disk is full."), OSError("The disk is full.")])
def test_a_failure_is_raised_with_its_cause(home, dagster, monkeypatch, capfd, error):
    def fail(*_):
        raise error

    home.load("first.csv", sales(1, 5))
    monkeypatch.setattr(run, "load", fail)
    with pytest.raises(PipelineError, match="The disk is full") as raised:
        run_batch(home.pipeline, dagster.batch(second=sales(6, 5)))
    assert "Traceback" not in str(raised.value) and tuple(capfd.readouterr()) == ("", "")
    assert statuses(dagster.instance) == ["FAILURE"]


def test_ctrl_c_ends_the_run_quietly(home, dagster):
    home.load("first.csv", sales(1, 5))
    with paused_ingest(home.write("second.csv", sales(6, 5))) as process:
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stdout.read()) == (130, "")
    assert statuses(dagster.instance) == ["FAILURE"] and len(home.rows()) == 5


def test_four_processes_can_be_the_first_to_use_the_instance(home):
    home.load("first.csv", sales(1, 5))
    racers = [start_ingest(home.write(f"{n}.csv", sales(5 * n + 1, 5))) for n in (1, 2, 3, 4)]
    assert [(racer.communicate()[0], racer.returncode) for racer in racers] == [("", 0)] * 4
    assert sorted(home.column("sale_id")) == list(range(1, 26))
    with open_instance(home.pipeline.ledger, home.pipeline.settings) as instance:
        assert set(statuses(instance)) == {"SUCCESS"} and len(instance.get_dynamic_partitions("inbox_batches")) == 4


def test_dagster_home_is_honoured_and_its_settings_are_kept(home, tmp_path, monkeypatch):
    written = "telemetry: {enabled: false}\n"
    config = home.write("dagster.yaml", written, tmp_path / "elsewhere")
    monkeypatch.setenv("DAGSTER_HOME", str(config.parent))
    run_batch(home.pipeline, home.send("a.csv", sales(1, 5)).batch)
    assert config.read_text() == written and (config.parent / "history").exists()
    assert not (home.pipeline.settings.state / "dagster").exists()
    config.write_text("nonsense: 1\n")
    with pytest.raises(PipelineError, match="elsewhere cannot be opened"):
        open_instance(home.pipeline.ledger, home.pipeline.settings)


def test_a_run_makes_few_engines_and_leaves_no_file_open(home, dagster, monkeypatch):
    home.load("first.csv", sales(1, 5))
    folder = dagster.instance.root_directory
    batch, made, make = dagster.batch(second=sales(6, 5)), [], sa.Engine.__init__
    monkeypatch.setattr(
        sa.Engine, "__init__", lambda self, *args, **more: made.append(self) or make(self, *args, **more)
    )
    run_batch(home.pipeline, batch)
    assert len(made) < 10
    assert not [file.path for file in psutil.Process().open_files() if file.path.startswith(folder)]
    [recorded] = dagster.instance.get_runs()
    assert len(dagster.instance.all_logs(recorded.run_id, dg.DagsterEventType.ASSET_MATERIALIZATION)) == 4
