"""What Dagster loads for a home that has the project to itself. Only here are choices made for a whole project."""

import operator
from functools import reduce

import dagster as dg

from event_pipeline.defs.internals import automation_targets
from event_pipeline.defs.project import build_definitions
from event_pipeline.defs.user_files import user_definitions
from event_pipeline.settings import Settings, load_settings


@dg.definitions
def defs() -> dg.Definitions:
    """Of the home that EVENT_PIPELINE_HOME names."""
    return standalone(load_settings())


def standalone(settings: Settings) -> dg.Definitions:
    own = user_definitions(settings)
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
    return dg.Definitions.merge(build_definitions(settings, others=own), choices)
