"""Gives a table the columns that an enricher fills."""

from typing import ClassVar

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.repair.work import Request, Work
from event_pipeline.errors import PipelineError
from event_pipeline.plans.plan import Plan
from event_pipeline.plans.state import TableState
from event_pipeline.schema.changes import AddColumn, Change, DropColumn, retype
from event_pipeline.schema.types import Column


class Enrich(Request):
    """It holds the columns, so that approving it runs none of the processor's code."""

    kind: ClassVar[str] = "enrich"
    processor: str
    columns: tuple[Column, ...]

    def changes(self, table: TableState) -> tuple[Change, ...]:
        wanted = {column.name for column in self.columns}
        own = [name for name, owner in table.enriched.items() if owner == self.processor]
        changes: list[Change] = [DropColumn(name=name) for name in own if name not in wanted]
        for column in self.columns:
            if column.name not in table.types:
                changes.append(AddColumn(column=column))
            elif column.name not in own:
                owner = table.enriched.get(column.name)
                raise PipelineError(
                    f"{table.name} already has a column {column.name}, which "
                    f"{f'the processor {owner} fills' if owner else 'files fill'}. Have {self.processor} fill a "
                    "column of another name, or `rename` or `retire` that one."
                )
            elif table.types[column.name] != column.type:
                changes.append(retype(column.name, table.types[column.name], column.type))
        return tuple(changes)

    def work(self, pipeline: Pipeline, table: TableState) -> Work:
        if not (changes := self.changes(table)):
            raise PipelineError(f"{table.name} already has the columns of {self.processor}.")
        summary = f"lets the processor {self.processor} fill {', '.join(column.name for column in self.columns)}"
        return Work(self.plan(table, summary, changes=changes))


def check_no_header_fills(table: TableState, plan: Plan) -> None:
    """The enricher would write over the header's values."""
    assert plan.repair
    filled = {column for each in plan.repair.mappings if each.mapping for column in each.mapping.columns}
    if plan.repair.kind != "rollback" and (both := filled & table.enriched.keys()):
        name = min(both)
        raise PipelineError(
            f"The processor {table.enriched[name]} fills {name}, so no header can. Choose another column."
        )
