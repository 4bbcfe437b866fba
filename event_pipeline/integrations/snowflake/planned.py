"""The Snowflake DDL that follows a plan's approval."""

from event_pipeline.errors import PipelineError
from event_pipeline.integrations.snowflake.ddl import copy_ddl
from event_pipeline.integrations.snowflake.link_statements import link_ddl
from event_pipeline.integrations.snowflake.names import targets
from event_pipeline.plans.plan import Plan
from event_pipeline.schema.changes import CreateTable
from event_pipeline.settings import Settings


def planned_ddl(plan: Plan, settings: Settings) -> list[str]:
    target = targets(settings).get(plan.table)
    if not target or not plan.changes:
        return []
    if target.mode == "copy":
        return copy_ddl(target, plan.changes)
    try:
        return link_ddl(settings, target, None, create=isinstance(plan.changes[0], CreateTable))
    except PipelineError as error:
        return [f"-- Nothing will run. {error}"]
