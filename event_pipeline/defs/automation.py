"""The sensor that starts a hosted home's downstream assets, and none of the host's."""

import operator
import warnings
from functools import reduce

import dagster as dg

from event_pipeline.defs.internals import AutomationSensor, automation_targets
from event_pipeline.defs.names import Names
from event_pipeline.settings import Settings


def automation_sensors(settings: Settings, names: Names, ours: dg.Definitions) -> list[dg.SensorDefinition]:
    """Dagster's own kind would stop a host from loading if one of its sensors targets every asset. This gives way."""
    steps = [
        each for each in (*(ours.assets or ()), *(ours.asset_checks or ())) if isinstance(each, dg.AssetsDefinition)
    ]
    assets = [spec.key for each in steps for spec in each.specs if spec.automation_condition]
    checks = [spec.key for each in steps for spec in each.check_specs if spec.automation_condition]
    if not assets and not checks:
        return []
    name = names.of("run_downstream")
    target = dg.AssetSelection.assets(*assets).without_checks() | dg.AssetSelection.checks(*checks)

    def evaluate(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        assert context.repository_def
        left = reduce(operator.sub, automation_targets(context.repository_def.sensor_defs), target)
        with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
            sensor = dg.AutomationConditionSensorDefinition(name, target=left, use_user_code_server=True)
        result = sensor(context)
        assert isinstance(result, dg.SensorResult)
        return result

    return [
        AutomationSensor(
            name,
            evaluation_fn=evaluate,
            asset_selection=target,
            description="Starts this home's assets whose automation condition holds, unless your sensor targets them.",
            minimum_interval_seconds=settings.sensors.interval_seconds,
            default_status=dg.DefaultSensorStatus.RUNNING,
        )
    ]
