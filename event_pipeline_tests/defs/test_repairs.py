import dagster as dg

from event_pipeline.core.approve import decisions
from event_pipeline.defs.project import build_definitions
from event_pipeline.plans.edits import Edits
from event_pipeline_tests.homes import TABLE, sales


def test_the_sensor_finishes_a_repair_whose_approver_went_away(home):
    home.load("a.csv", sales(1, 3))
    definitions = build_definitions(home.pipeline.settings)
    sensor = definitions.resolve_sensor_def("run_repairs")
    assert isinstance(sensor(), dg.SkipReason)
    decisions.approve(home.pipeline, home.retire(TABLE, "item").id, Edits(), "tester")

    assert isinstance(sensor(), dg.RunRequest)
    assert definitions.resolve_job_def("finish_repairs").execute_in_process().success

    assert "item" not in home.types() and isinstance(sensor(), dg.SkipReason)
