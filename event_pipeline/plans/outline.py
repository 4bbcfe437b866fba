"""Parts of a stored plan, which are read many times faster than the whole."""

from pydantic import ConfigDict

from event_pipeline.frozen import Frozen
from event_pipeline.plans.mapping import Mapping
from event_pipeline.schema.types import ColumnType


class _Part(Frozen):
    model_config = ConfigDict(extra="ignore")


class OutlinedColumn(_Part):
    source: str
    decision: str
    target: str | None = None
    samples: tuple[str, ...] = ()


class OutlinedChange(_Part):
    action: str
    name: str = ""
    old: ColumnType | None = None  # where a column gets another type


class OutlinedQuestion(_Part):
    kind: str
    about_file: bool = False
    remember_as: str = ""
    answer: str | None = None


class Outline(_Part):
    """What holds a plan's files. A repair has none."""

    columns: tuple[OutlinedColumn, ...] = ()
    changes: tuple[OutlinedChange, ...] = ()
    questions: tuple[OutlinedQuestion, ...] = ()


class OutlinedMapping(_Part):
    version: int
    layout: str
    mapping: Mapping
