"""A home as a part of someone else's Dagster project."""

from pathlib import Path
from typing import Annotated

import dagster as dg
from pydantic import Field

from event_pipeline.defs.automation import automation_sensors
from event_pipeline.defs.names import Names
from event_pipeline.defs.project import build_definitions
from event_pipeline.errors import PipelineError
from event_pipeline.settings import load_settings


class EventPipelineComponent(dg.Component, dg.Model, dg.Resolvable):
    """Adds a home's assets, checks, jobs and sensors to this project, and changes nothing else in it."""

    home: Annotated[str | Path, dg.Resolver.default(model_field_type=str)] = Field(
        description="The home's folder. A relative path starts at the folder of defs.yaml."
    )
    prefix: str | None = Field(
        default=None,
        pattern=r"^[a-z][a-z0-9_]{0,29}$",
        description="For a second home: what its asset keys and names start with.",
    )

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        home = (context.path / Path(self.home).expanduser()).resolve()
        if not home.is_dir():
            raise PipelineError(f"home: there is no folder {home}. Create it, or correct the component's `home`.")
        settings, names = load_settings(home), Names(is_hosted=True, prefix=self.prefix)
        ours = build_definitions(settings, names)
        return dg.Definitions.merge(ours, dg.Definitions(sensors=automation_sensors(settings, names, ours)))
