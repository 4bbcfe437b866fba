"""One of the `processors` of the settings."""

from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from event_pipeline.errors import PipelineError
from event_pipeline.frozen import Frozen
from event_pipeline.schema.names import check_table_name


class ProcessorSettings(Frozen):
    use: str | None = None  # a registered name or MODULE:CLASS; by default the name of this entry
    properties: dict[str, Any] = Field(default_factory=dict, repr=False)  # they may hold secrets
    table: str | None = None  # for an enricher
    concurrency: int | None = Field(None, ge=1, le=64)
    feed: str | None = None  # for a reader
    files: tuple[str, ...] = ()

    @field_validator("table")
    @classmethod
    def _table_name(cls, name: str | None) -> str | None:
        try:
            return name and check_table_name(name)
        except PipelineError as error:
            raise ValueError(str(error)) from None

    @field_validator("files", mode="before")
    @classmethod
    def _one_or_more(cls, patterns: Any) -> Any:
        return [patterns] if isinstance(patterns, str) else patterns

    @model_validator(mode="after")
    def _attached_once(self) -> Self:
        if bool(self.table) == bool(self.feed):
            raise ValueError("give an enricher a `table`, or a reader a `feed`")
        if self.files if self.table else self.concurrency:
            raise ValueError("`files` is for a reader, and `concurrency` for an enricher")
        return self
