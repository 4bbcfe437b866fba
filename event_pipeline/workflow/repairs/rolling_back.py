"""Returns a table's schema, mappings and rows to how they stood when an earlier version ended."""

from typing import ClassVar

from event_pipeline.errors import PipelineError
from event_pipeline.ledger import commits, files, plans, registry
from event_pipeline.ledger.files import Snag, State
from event_pipeline.planning.explaining import counted
from event_pipeline.planning.plan import LayoutMapping
from event_pipeline.planning.state import TableState
from event_pipeline.schema.changes import AddColumn
from event_pipeline.schema.ddl import diff_columns
from event_pipeline.workflow.pipeline import Pipeline
from event_pipeline.workflow.repairs.work import Request, Work, loaded_files, mapping_of

_WAITS_AGAIN = {
    "state": State.ARCHIVED,
    "snag": Snag(reason="its load was rolled back", needs_person=True),
    **dict.fromkeys(("plan_id", "decision_id", "terms", "edits", "outline", "rows_digest", "loaded_at")),
    **dict.fromkeys(("rows_loaded", "rows_quarantined", "rows_superseded"), 0),
}


class Rollback(Request):
    """The result is a new version: version numbers never repeat."""

    kind: ClassVar[str] = "rollback"
    version: int

    def work(self, pipeline: Pipeline, table: TableState) -> Work:
        if not 1 <= self.version < table.version:
            earlier = f"Choose from 1 to {table.version - 1}." if table.version > 1 else "It has no earlier one."
            raise PipelineError(f"{table.name} is at version {table.version}. {earlier}")
        with pipeline.ledger.read() as db:
            target = next(each for each in registry.history(db, table.name) if each.number == self.version)
            then = commits.loaded_at_version(db, table.name, self.version)
            # A file that has since been forgotten, or sent to another table, cannot come back.
            restored = [
                file.but(terms=then[file.id].terms, plan_id=then[file.id].plan_id)
                for file in files.among(db, "id", then)
                if file.table_name == table.name
            ]
            old = {(s.partner, s.layout): s for s in registry.current_mappings(db, table.name, self.version)}
            answered = [plans.get(db, plan_id).plan for plan_id in commits.plans_since(db, table.name, self.version)]
        loaded = {file.id: file for file in loaded_files(pipeline, table)}
        changes = tuple(diff_columns(table.columns, target.schema.columns))
        added = {change.column.name for change in changes if isinstance(change, AddColumn)}
        reload = [
            file
            for file in restored
            if file.id not in loaded or loaded[file.id].terms != file.terms or mapping_of(file).columns & added
        ]
        since = [file for file in loaded.values() if file.id not in then]

        now = {(stored.partner, stored.layout): stored.mapping for stored in table.mappings}
        mappings = [
            LayoutMapping(partner=key[0], layout=key[1], mapping=old[key].mapping if key in old else None)
            for key in sorted(now.keys() | old.keys())
            if now.get(key) != (old[key].mapping if key in old else None)
        ]
        summary = f"returns {table.name} to version {self.version}"
        summary += f"; {counted(len(since), 'file')} loaded since will wait for a fresh decision" if since else ""
        plan = self.plan(table, summary, mappings, changes=changes)
        assert plan.repair
        forgets = tuple(sorted({(each.partner, kind) for each in answered for kind in each.remembers}))
        plan = plan.but(repair=plan.repair.but(forgets_answers=forgets))
        return Work(plan, reload=reload, remove=[(file, _WAITS_AGAIN) for file in since])
