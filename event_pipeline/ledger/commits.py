"""The write-ahead record that keeps the ledger and an Iceberg table in step.

A commit's effects on the ledger are stored first, under a marker. The Iceberg commit then carries that marker, and
the effects are applied last. After a crash, the table's marker says whether they should be.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from pydantic import Field

from event_pipeline.frozen import Frozen
from event_pipeline.ledger import files, plans, registry, repairs, row_samples
from event_pipeline.ledger.database import now
from event_pipeline.ledger.file_record import Breaches, Cause, Earlier, ReplanReason, State, Totals, with_changes
from event_pipeline.ledger.tables import commits
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.mapping import ReadSpec
from event_pipeline.plans.plan import Plan
from event_pipeline.plans.row_samples import RowSample
from event_pipeline.plans.state import TableState
from event_pipeline.schema.avro import avro_schema
from event_pipeline.schema.sketch import Sketch

_Refusal = tuple[str, tuple[str, str]]  # a partner, with its header and the column


class Outcome(Frozen):
    """What a commit makes of one file. A field that is not set stays as it was."""

    id: int
    state: State | None = None
    reason: str | None = None
    cause: Cause | None = None
    awaited_content: str | None = None
    version: int | None = None
    plan_id: str | None = None
    decision_id: int | None = None
    read_spec: ReadSpec | None = Field(None, alias="terms")
    edits: Edits | None = None
    replan: ReplanReason | None = Field(None, alias="snag")
    earlier: Earlier | None = None
    rows_read: int = 0
    rows_loaded: int = 0
    rows_quarantined: int = 0
    rows_superseded: int = 0
    rows_omitted: int = 0
    rows_filtered: int = 0
    cells_nulled: int = 0
    breaches: Breaches | None = None
    totals: Totals | None = None
    covered_by: int | None = Field(None, alias="twin_id")
    outline: str | None = None
    rows_digest: str | None = None
    loaded_at: datetime | None = None


class Effects(Frozen):
    version: int  # the table's, once the commit has landed
    new_schema: registry.Schema | None = None
    plan_ids: tuple[str, ...] = ()  # the plans first applied; one that changes the schema is alone
    outcomes: tuple[Outcome, ...] = ()
    sketches: dict[str, dict[str, Sketch]] = Field(default_factory=dict)  # by partner, then column
    row_samples: dict[int, RowSample] = Field(default_factory=dict)  # by file
    quarantine_removes: tuple[int, ...] = ()
    quarantine_paths: tuple[str, ...] = ()

    def to_json(self) -> str:
        """Most files of a commit have the same read spec, so each distinct one is stored once."""
        pool: dict[ReadSpec, int] = {}
        outcomes = [
            outcome.model_dump(mode="json", exclude_unset=True, exclude={"read_spec"} if outcome.read_spec else None)
            | ({"terms": pool.setdefault(outcome.read_spec, len(pool))} if outcome.read_spec else {})
            for outcome in self.outcomes
        ]
        pooled = {
            "outcomes": outcomes,
            "terms": [read_spec.model_dump(mode="json", exclude_defaults=True) for read_spec in pool],
        }
        return json.dumps(self.model_dump(mode="json", exclude={"outcomes"}) | pooled)

    @classmethod
    def from_json(cls, text: str) -> "Effects":
        stored = json.loads(text)
        pool = [ReadSpec.model_validate(read_spec) for read_spec in stored.pop("terms")]
        for outcome in stored["outcomes"]:
            if outcome.get("terms") is not None:
                outcome["terms"] = pool[outcome["terms"]]
        return cls.model_validate(stored)


@dataclass(frozen=True)
class Prepared:
    marker: str
    table: str
    effects: Effects


def prepare(db: sa.Connection, commit: Prepared) -> None:
    row = {"marker": commit.marker, "table_name": commit.table, "version": commit.effects.version}
    db.execute(commits.insert().values(**row, state="prepared", effects=commit.effects.to_json(), created_at=now()))


def unfinished(db: sa.Connection, table: str, marker: str | None) -> Prepared | None:
    """The commit with this marker, unless its effects are in. Even an abandoned one may have landed late.

    Not so once a later one is done: the table has then been put back to a state that the ledger has parted from.
    """
    row = db.execute(sa.select(commits).where(commits.c.marker == marker, commits.c.state != "done")).first()
    if row is None or any(_done(db, table, commits.c.id > row.id)):
        return None
    return Prepared(row.marker, table, Effects.from_json(row.effects))


def files_changed_since(db: sa.Connection, table: str, marker: str | None) -> set[int] | None:
    """The files that commits after this one dealt with. None if it is not one of the table's finished commits."""
    own = (commits.c.table_name == table, commits.c.marker == marker, commits.c.state == "done")
    number = db.scalar(sa.select(commits.c.id).where(*own))
    if number is None:
        return None
    return {outcome.id for effects in _done(db, table, commits.c.id > number) for outcome in effects.outcomes}


def last_marker(db: sa.Connection, table: str) -> str | None:
    query = sa.select(commits.c.marker).where(commits.c.table_name == table, commits.c.state == "done")
    return db.scalar(query.order_by(commits.c.id.desc()).limit(1))


def loaded_at_version(db: sa.Connection, table: str, version: int) -> dict[int, Outcome]:
    """The files whose rows were in the table when that version ended, each with its read spec and plan of the time."""
    latest: dict[int, Outcome] = {}
    for effects in _done(db, table, commits.c.version <= version):
        for outcome in effects.outcomes:
            changed = {name: getattr(outcome, name) for name in outcome.model_fields_set}
            latest[outcome.id] = latest.get(outcome.id, outcome).replace(**changed)
    return {file_id: outcome for file_id, outcome in latest.items() if outcome.state is State.LOADED}


def specs_since(db: sa.Connection, table: str, version: int) -> dict[int, ReadSpec]:
    """The read spec by which each file was last read after that version, whatever has become of it."""
    outcomes = (outcome for effects in _done(db, table, commits.c.version > version) for outcome in effects.outcomes)
    return {outcome.id: outcome.read_spec for outcome in outcomes if outcome.read_spec}


def last_version_with(db: sa.Connection, table: str, file_id: int) -> int:
    """The version in which a commit last dealt with the file."""
    query = sa.select(commits.c.effects).where(commits.c.table_name == table, commits.c.state == "done")
    with db.execute(query.order_by(commits.c.id.desc())) as rows:
        found = (json.loads(row.effects) for row in rows)
        return next((each["version"] for each in found if any(o["id"] == file_id for o in each["outcomes"])), 0)


def plans_since(db: sa.Connection, table: str, version: int) -> list[str]:
    return [plan_id for effects in _done(db, table, commits.c.version > version) for plan_id in effects.plan_ids]


def files_changed_by(db: sa.Connection, table: str, version: int, plan_id: str) -> list[int]:
    """Those loaded or taken out by the commit of a plan that was made at this version."""
    own = (each for each in _done(db, table, commits.c.version == version + 1) if plan_id in each.plan_ids)
    return next(([outcome.id for outcome in effects.outcomes if outcome.state] for effects in own), [])


def _done(db: sa.Connection, table: str, condition: sa.ColumnElement[bool]) -> Iterator[Effects]:
    query = sa.select(commits.c.effects).where(commits.c.table_name == table, commits.c.state == "done", condition)
    return map(Effects.from_json, db.scalars(query.order_by(commits.c.id)))


def tables_in_doubt(db: sa.Connection) -> list[str]:
    return list(db.scalars(sa.select(commits.c.table_name).where(commits.c.state == "prepared").distinct()))


def abandon(db: sa.Connection, table: str) -> None:
    db.execute(
        commits.update().where(commits.c.table_name == table, commits.c.state == "prepared").values(state="abandoned")
    )


def finish(db: sa.Connection, commit: Prepared, snapshot_id: int | None) -> None:
    # Sketches and samples hold values, which belong in one place only.
    kept = commit.effects.replace(sketches={}, row_samples={}).to_json()
    done = commits.update().where(commits.c.marker == commit.marker, commits.c.state != "done")
    if not db.execute(done.values(state="done", snapshot_id=snapshot_id, effects=kept)).rowcount:
        return
    table, effects = commit.table, commit.effects
    _record_outcomes(db, effects.outcomes)
    row_samples.store(db, effects.row_samples)
    for plan_id in effects.plan_ids:
        plan = plans.get(db, plan_id).plan
        for mapping in plan.new_mappings:
            registry.add_mapping(db, table, effects.version, plan_id, mapping)
        for partner, kind in plan.repair.forgets_answers if plan.repair else ():
            registry.remember(db, partner, {kind: None})
        if plan.tables == (table,):
            repairs.move(db, plan_id, "approved", "closed")
        registry.remember(db, plan.partner, plan.remembers)
        registry.withdraw_refusals(db, table, plan.partner, _accepted(plan))
        registry.refuse(db, table, plan.partner, plan.refuses)
        if plan.repair and plan.repair.kind == "rollback":
            _roll_back_refusals(db, table)
        plans.mark_applied(db, plan_id)
    for partner, by_column in effects.sketches.items():
        registry.set_sketches(db, table, partner, by_column)
    if schema := effects.new_schema:
        state = TableState(table, columns=schema.columns, mappings=registry.current_mappings(db, table))
        avro = avro_schema(table, schema.columns, schema.doc, state.headers)
        registry.add_version(db, table, effects.version, schema, avro, effects.plan_ids[0])


def _accepted(plan: Plan) -> set[tuple[str, str]]:
    """The headers that a remap sends to a column, which takes back the partner's earlier refusal of that."""
    is_remap = plan.repair and plan.repair.kind == "remap"
    return {(each.source, each.target) for each in plan.columns if each.target} if is_remap else set()


def _roll_back_refusals(db: sa.Connection, table: str) -> None:
    """Refusals have no version, so they are worked out again from the applied plans, ending with the rollback."""
    standing, ever = set[_Refusal](), set[_Refusal]()
    at_end: dict[int, set[_Refusal]] = {}
    for effects in list(_done(db, table, sa.true())):
        for plan in (plans.get(db, plan_id).plan for plan_id in effects.plan_ids):
            if plan.repair and plan.repair.kind == "rollback":
                standing = at_end[plan.repair.request["version"]]
            made = {(plan.partner, pair) for pair in plan.refuses}
            standing = standing - {(plan.partner, pair) for pair in _accepted(plan)} | made
            ever |= made
        at_end[effects.version] = standing
    for partner, pair in ever:
        (registry.refuse if (partner, pair) in standing else registry.withdraw_refusals)(db, table, partner, [pair])


def _record_outcomes(db: sa.Connection, outcomes: tuple[Outcome, ...]) -> None:
    """The table has spoken, so these hold whatever else has happened to the files."""
    changes = {outcome.id: {name: getattr(outcome, name) for name in outcome.model_fields_set} for outcome in outcomes}
    while changes:
        for saved in files.save(db, [with_changes(file, changes[file.id]) for file in files.among(db, "id", changes)]):
            del changes[saved.id]
