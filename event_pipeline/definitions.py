"""What Dagster loads for a home that has the project to itself. Only here are choices made for a whole project."""

import json
import operator
from functools import partial, reduce

import dagster as dg

from event_pipeline.defs.internals import automation_targets
from event_pipeline.defs.names import STANDALONE
from event_pipeline.defs.project import home_definitions, with_awaited_tables
from event_pipeline.defs.user_files import UserFiles, user_files
from event_pipeline.settings import Settings, load_settings


@dg.definitions
def defs() -> dg.Definitions:
    """Of the home that EVENT_PIPELINE_HOME names."""
    return standalone(load_settings())


def standalone(settings: Settings) -> dg.Definitions:
    ours = home_definitions(settings, STANDALONE)
    return _project(settings, ours, _user_files(settings, ours).definitions())


def _user_files(settings: Settings, ours: dg.Definitions) -> UserFiles:
    return user_files(settings, partial(_project, settings, ours))


def _project(settings: Settings, ours: dg.Definitions, own: dg.Definitions) -> dg.Definitions:
    everything = dg.AssetSelection.all() | dg.AssetSelection.all_asset_checks()
    # Dagster's own default one starts turned off.
    automation = dg.AutomationConditionSensorDefinition(
        "run_downstream",
        target=reduce(operator.sub, automation_targets(own.sensors or ()), everything),
        description="Starts the assets whose automation condition holds.",
        minimum_interval_seconds=settings.sensors.interval_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    choices = dg.Definitions(sensors=[automation], executor=own.executor or dg.in_process_executor)
    return dg.Definitions.merge(with_awaited_tables(settings, STANDALONE, dg.Definitions.merge(ours, own)), choices)


def _print_faults(settings: Settings) -> None:
    """For `doctor`. They get the last line to themselves, whatever the user's files print."""
    faults = _user_files(settings, home_definitions(settings, STANDALONE)).faults
    print("\n" + json.dumps({str(path): fault for path, fault in faults.items()}))


if __name__ == "__main__":
    _print_faults(load_settings())
