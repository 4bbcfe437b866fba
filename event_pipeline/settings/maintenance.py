"""The `maintenance` section of the settings, and a table's `partition_by` and `sort_by`."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from event_pipeline.frozen import Frozen

_COLUMN = r"(?P<column>[a-z_][a-z0-9_]*)"
_PARTITION_FORMS = (
    _COLUMN,
    rf"(?P<transform>identity|year|month|day|hour) ?\( ?{_COLUMN} ?\)",
    rf"(?P<transform>bucket|truncate) ?\( ?(?P<size>[1-9][0-9]{{0,8}}) ?, ?{_COLUMN} ?\)",
)
Days = Annotated[float, Field(ge=0, le=36_500)]


class PartitionBy(Frozen):
    column: str
    transform: str  # as Iceberg spells it, such as `day` or `bucket[16]`

    @model_validator(mode="before")
    @classmethod
    def _parsed(cls, written: Any) -> Any:
        for form in _PARTITION_FORMS:
            if found := re.fullmatch(form, _plain(written)):
                parts = found.groupdict()
                size = f"[{parts['size']}]" if "size" in parts else ""
                return {"column": parts["column"], "transform": parts.get("transform", "identity") + size}
        raise ValueError(
            'expected COLUMN, year(COLUMN), month(COLUMN), day(COLUMN), hour(COLUMN), "bucket(N, COLUMN)" or '
            '"truncate(N, COLUMN)". Inside [ ], the last two need their quotes'
        )


class SortBy(Frozen):
    column: str
    descending: bool

    @model_validator(mode="before")
    @classmethod
    def _parsed(cls, written: Any) -> Any:
        if found := re.fullmatch(rf"{_COLUMN}(?: (?P<direction>asc|desc))?", _plain(written)):
            return {"column": found["column"], "descending": found["direction"] == "desc"}
        raise ValueError("expected COLUMN, or COLUMN desc")


class Arrangement(Frozen):
    """How a table's rows are spread over its data files, and packed."""

    partition_by: tuple[PartitionBy, ...] = ()
    sort_by: tuple[SortBy, ...] = ()
    compression: Literal["snappy", "zstd"] = "snappy"

    @field_validator("partition_by", "sort_by", mode="before")
    @classmethod
    def _one_or_many(cls, written: Any) -> Any:
        return [written] if isinstance(written, str) else written

    @field_validator("partition_by", "sort_by")
    @classmethod
    def _each_column_once(cls, read_spec: tuple[PartitionBy | SortBy, ...]) -> tuple[PartitionBy | SortBy, ...]:
        if len({term.column for term in read_spec}) < len(read_spec):
            raise ValueError("a column is named twice")
        return read_spec


class MaintenanceSettings(Frozen):
    schedule: str | None = "17 3 * * *"  # cron, in UTC
    keep_snapshots: int = Field(100, ge=1)
    keep_days: Days = 7
    keep_versions: int = Field(20, ge=1)
    hold_days: Days = 14
    orphan_hours: float = Field(12, ge=1, le=100_000)
    batch_days: Days = 30


def _plain(written: Any) -> str:
    return " ".join(written.lower().split()) if isinstance(written, str) else ""
