from contextlib import nullcontext

import dagster as dg

from event_pipeline_tests.homes import sales

pytest_plugins = ["event_pipeline_tests.message_servers"]


def test_the_sensor_runs_once_there_is_a_channel(dagster, home, slack, monkeypatch):
    home.load("a.csv", sales(1, 3))
    assert "send_alerts" not in [sensor.name for sensor in dagster.defs.sensors]
    home.configure(alerts={"channels": {"ops": {"url": slack.url}}})
    monkeypatch.setattr(home, "around_work", nullcontext)  # or the load would send it
    assert dagster.defs.resolve_sensor_def("send_alerts").default_status is dg.DefaultSensorStatus.RUNNING
    # The run comes before any tick, and loading the definitions has noted nothing.
    assert dagster.launch(dagster.batch(b=sales(4, 5))).success
    assert [dagster.tick("send_alerts").skip_message for _ in range(2)] == ["Sent 1 message.", "Nothing is due."]
    assert "5 rows" in slack.titles[0]
