import dagster as dg
import pytest

from event_pipeline.defs.names import STANDALONE
from event_pipeline.defs.sensors import source_sensor
from event_pipeline.ops.doctor import checks
from event_pipeline_tests.homes import sales
from event_pipeline_tests.sources.contract import Contract
from event_pipeline_tests.sources.places import states


@pytest.fixture(params=["folder", "s3", "s3_with_queue", "site", "drive_folder", "sharepoint_folder", "sftp_folder"])
def place(request):
    return request.getfixturevalue(request.param)


class TestEverySource(Contract):
    def test_an_outage_is_a_failed_tick_with_its_cause_and_loses_nothing(self, home, place):
        place.put("acme/a.csv", sales(1, 3))
        place.configure(home)
        [feed] = home.pipeline.settings.feeds

        with place.outage() as cause:
            with pytest.raises(dg.Failure, match=cause):
                source_sensor(home.pipeline.settings, STANDALONE, feed, feed.sources[0])(dg.build_sensor_context())
            assert any(cause in (each.problem or "") for each in checks.source(home.pipeline, feed.sources[0]))

        assert states(place.tick(home)) == ["loaded"]
