"""The `tasks` of the settings, and the graphs that they form."""

import re
from collections.abc import Mapping
from datetime import datetime
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, RootModel, model_validator

from event_pipeline.errors import PipelineError
from event_pipeline.frozen import Frozen
from event_pipeline.settings import CONSUMER_NAME, Settings, TableName

# What Dagster and Snowflake read alike.
_CRON_FIELD = r"(?:[\d*,/-]|[A-Za-z]{3})+"


def _cron(text: str) -> str:
    from cronsim import CronSim, CronSimError

    text, advice = " ".join(text.split()), 'Write minute, hour, day, month and weekday, as in "0 6 * * 1-5"'
    if not re.fullmatch(" ".join([_CRON_FIELD] * 5), text):
        raise ValueError(f'"{text}" is not a cron schedule. {advice}')
    try:
        CronSim(text, datetime.now())
    except CronSimError as error:
        raise ValueError(f'"{text}" is not a cron schedule: {str(error).lower()}. {advice}') from None
    return text


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError(f'"{name}" is not a time zone. Use a name such as Europe/Paris') from None


class TaskSettings(Frozen):
    sql: Path  # relative to the home
    snowflake_sql: Path | None = None  # for `tasks --snowflake`, instead of a translation
    stream: TableName | None = None
    append_only: bool = False
    only_with_data: bool = False
    every_seconds: int | None = Field(None, ge=10)
    cron: Annotated[str, AfterValidator(_cron)] | None = None
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"
    after: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if sum(map(bool, (self.every_seconds, self.cron, self.after))) > 1:
            raise ValueError("give only one of `every_seconds`, `cron` and `after`")
        if (self.only_with_data or self.append_only) and not self.stream:
            raise ValueError("`only_with_data` and `append_only` need a `stream`")
        return self

    @property
    def is_triggered(self) -> bool:
        """It starts as soon as its stream has data."""
        return self.only_with_data and not (self.every_seconds or self.cron or self.after)


def graphs(tasks: Mapping[str, TaskSettings]) -> dict[str, list[str]]:
    """By root: the root and the tasks that follow from it, each after its parents."""
    for name, task in tasks.items():
        if not re.fullmatch(CONSUMER_NAME, name):
            raise PipelineError(f'"{name}" cannot name a task. Use up to 60 lower-case letters, digits and _')
        if unknown := [parent for parent in task.after if parent not in tasks]:
            raise PipelineError(f'"{name}" runs after "{unknown[0]}", which is not a task')
    try:
        ordered = list(TopologicalSorter({name: task.after for name, task in tasks.items()}).static_order())
    except CycleError as error:
        raise PipelineError(f"{' -> '.join(error.args[1])} is a cycle. Take one of them out of `after`") from None
    root_of: dict[str, str] = {}
    found: dict[str, list[str]] = {}
    for name in ordered:
        roots = sorted({root_of[parent] for parent in tasks[name].after}) or [name]
        if len(roots) > 1:
            raise PipelineError(
                f'"{name}" follows from both "{roots[0]}" and "{roots[1]}". A graph has one root, which holds its '
                "schedule, so put one of those two after the other"
            )
        root_of[name] = roots[0]
        found.setdefault(roots[0], []).append(name)
    return found


def _form_graphs(tasks: dict[str, TaskSettings]) -> dict[str, TaskSettings]:
    try:
        graphs(tasks)
    except PipelineError as error:
        raise ValueError(str(error)) from None
    return tasks


class TasksSettings(RootModel[Annotated[dict[str, TaskSettings], AfterValidator(_form_graphs)]]):
    """By name."""


def tasks_of(settings: Settings) -> dict[str, TaskSettings]:
    given = settings.section(TasksSettings)
    return given.root if given else {}
