"""What Dagster loads: the project of the home that EVENT_PIPELINE_HOME names."""

import dagster as dg

from event_pipeline.defs.project import build_definitions
from event_pipeline.settings import load_settings


@dg.definitions
def defs() -> dg.Definitions:
    return build_definitions(load_settings())
