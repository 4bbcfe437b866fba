"""Takes one partner out of the ledger, with whatever other partners' records have quoted from it."""

import sqlite3
from collections.abc import Callable, Collection
from pathlib import Path

import sqlalchemy as sa

from event_pipeline.errors import Locked
from event_pipeline.ledger import batches, files, registry, repairs, tables, tombstones, transitions
from event_pipeline.ledger.commits import Effects
from event_pipeline.ledger.database import Ledger, in_groups
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.ledger.plans import mark_failed
from event_pipeline.ledger.versions import redescribe
from event_pipeline.lock_waits import sqlite
from event_pipeline.lock_waits.patience import Patience
from event_pipeline.plans.mapping import Mapping
from event_pipeline.plans.plan import Plan

_REPEATED = "it repeated a file that has since been forgotten. To load it, ingest it by name."


def partners(db: sa.Connection) -> set[str]:
    named = (sa.select(table.c.partner).distinct() for table in (tables.files, tables.mappings, tables.answers))
    return {partner for query in named for partner in db.scalars(query) if partner}


def tables_filled(db: sa.Connection, partner: str) -> set[str]:
    """Those that have ever had a mapping of the partner's, and so perhaps its rows."""
    return set(db.scalars(sa.select(tables.mappings.c.table_name).filter_by(partner=partner).distinct()))


def contents_of_others(db: sa.Connection, partner: str) -> set[str]:
    query = sa.select(tables.files.c.content, tables.files.c.raw_content).where(tables.files.c.partner != partner)
    return {content for row in db.execute(query) for content in row if content}


def erase(db: sa.Connection, partner: str, redacted: Callable[[Plan], Plan]) -> None:
    """For one transaction, once the partner's rows have left the tables."""
    own, filled = files.find(db, partner=partner), tables_filled(db, partner)
    own_ids = {file.id for file in own}
    own_plans = set(db.scalars(sa.select(tables.plans.c.id).filter_by(partner=partner)))
    _redact_failures(db, filled | {file.table_name or "" for file in own})
    quoting = _redact_plans(db, partner, redacted)
    _redact_waiting(db, partner, own)
    shown_in = _redact_files(db, partner, filled, own_ids, quoting)
    tombstones.queue_runs(db, {file.batch: file.feed for file in (*own, *shown_in)})
    tombstones.queue_other_runs(db)
    _redact_commits(db, filled | {file.table_name or "" for file in own}, partner, own_ids, own_plans)
    _hollow_plans(db, own_plans)
    # A model that was asked about another partner's file was shown the columns' values, and may have quoted them.
    beside = sa.select(tables.plans.c.partner).where(tables.plans.c.table_name.in_(filled))
    db.execute(tables.llm_answers.delete().where(tables.llm_answers.c.partner.in_(beside)))
    _delete_tagged(db, partner)
    for table in filled:
        for version in registry.history(db, table):
            redescribe(db, table, version.number, version.schema)
    batches.touch(db, {file.batch for file in shown_in})
    for group in in_groups(list({file.batch for file in own})):
        batches.touch(db, group)
        key = tables.batches.c.key
        db.execute(tables.batches.delete().where(key.in_(group), ~sa.exists().where(tables.files.c.batch == key)))
    tombstones.queue_runs(db, batches.drop_unused_names(db))


def wipe_ledger(ledger: Ledger) -> None:
    url = ledger.engine.url
    if url.get_backend_name() == "sqlite" and url.database:
        wipe_free_space(Path(url.database), "the ledger", ledger.patience)


def wipe_free_space(database: Path, role: str, patience: Patience) -> None:
    """SQLite keeps deleted rows in free pages and in its write-ahead log."""
    try:
        with sqlite.connected(database, role, patience) as connection:
            connection.execute("VACUUM")
            connection.insist(_empty_log, connection)
    except sqlite3.OperationalError as error:
        raise OSError(f"{database} could not be compacted: {error}. Run `event-pipeline forget --finish`.") from None
    except Locked as error:
        raise Locked(f"{error} `event-pipeline forget --finish` goes on from here.") from None


def _empty_log(connection: sqlite3.Connection) -> None:
    is_busy, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if is_busy:
        raise sqlite.Busy


def _delete_tagged(db: sa.Connection, partner: str) -> None:
    """The database is asked for its tables, since the module that defines one may not have been imported."""
    inspector = sa.inspect(db)
    for name in inspector.get_table_names():
        if any(column["name"] == "partner" for column in inspector.get_columns(name)):
            table = sa.table(name, sa.column("partner"))
            db.execute(table.delete().where(table.c.partner == partner))


def _redact_plans(db: sa.Connection, partner: str, redacted: Callable[[Plan], Plan]) -> set[str]:
    """Returns those whose questions or evidence have changed, with the plans that their files went on to."""
    plans, versions = tables.plans, registry.current_versions(db)
    successors = dict(db.execute(sa.select(plans.c.id, plans.c.successor)).all())
    quoting: set[str] = set()
    mapped = sa.select(tables.mappings.c.table_name, sa.func.min(tables.mappings.c.version)).filter_by(partner=partner)
    joined_at = dict(db.execute(mapped.group_by(tables.mappings.c.table_name)).all())
    others = sa.select(plans.c.id).where(
        plans.c.partner != partner, plans.c.table_name.in_(joined_at) | (plans.c.partner == "")
    )
    for plan_id in db.scalars(others).all():
        plan = Plan.model_validate_json(db.execute(sa.select(plans.c.body).filter_by(id=plan_id)).scalar_one())
        # The current version began once the partner's values had gone, and an import quotes no table.
        may_quote = plan.table in joined_at and joined_at[plan.table] <= plan.version < versions[plan.table]
        if not (may_quote or (plan.repair and plan.repair.kind == "import")) or (clean := redacted(plan)) == plan:
            continue
        db.execute(plans.update().filter_by(id=plan_id).values(body=clean.model_dump_json()))
        if clean.id != plan_id and repairs.move(db, plan_id, "approved", "open"):
            mark_failed(db, plan_id, "A partner that it concerned was forgotten first.")
        if _wording(clean) != _wording(plan):
            while plan_id and plan_id not in quoting:
                quoting.add(plan_id)
                plan_id = successors.get(plan_id)
    return quoting


def _redact_failures(db: sa.Connection, names: set[str]) -> None:
    """Why a repair failed may name any partner's file, and quote its cells."""
    concerned = sa.select(tables.plans.c.id).where(tables.plans.c.table_name.in_(names))
    decisions = tables.decisions
    failed = decisions.update().where(decisions.c.failure.is_not(None), decisions.c.resolved_id.in_(concerned))
    db.execute(failed.values(failure="The cause was erased, since it may have quoted a forgotten partner."))


def _wording(plan: Plan) -> object:
    return plan.questions, plan.notes, [column.evidence for column in plan.columns]


def _redact_files(
    db: sa.Connection, partner: str, filled: set[str], own_ids: set[int], quoting: set[str]
) -> list[FileRecord]:
    """Returns the other partners' files whose runs may have shown what is now erased."""
    decided = set(db.scalars(sa.select(tables.batches.c.key).where(tables.batches.c.revision > 1)))
    others = tables.files.c.partner != partner
    changed, shown_in = [], []
    for file in files.find(db, others, table_name=filled):
        if (clean := _redacted_file(file, own_ids, quoting)) != file:
            changed.append(clean)
        if clean != file or (file.plan_id in quoting and file.batch in decided):
            shown_in.append(file)
    files.save(db, changed)
    # A new revision turns down any plan that is being made right now from the old sketches.
    files.save(db, files.find(db, others, state=(State.ARCHIVED, State.HELD)))
    return shown_in


def _redact_waiting(db: sa.Connection, partner: str, own: list[FileRecord]) -> None:
    """Another partner's file that waits because of one of these names it in its reason."""
    waiting = files.find(db, tables.files.c.partner != partner, state=(State.RELEASED, State.FAILED))
    naming = [file for file in waiting if file.reason and any(each.uri in file.reason for each in own)]
    reason = "it waited for a file that has since been forgotten. Ingest it again."
    files.save(db, [file.replace(reason=reason) for file in naming])


def _redacted_file(file: FileRecord, own_ids: set[int], quoting: set[str]) -> FileRecord:
    if file.covered_by in own_ids:
        return transitions.FORGET_ORIGINAL(file, reason=_REPEATED)
    if file.state is State.HELD and file.plan_id in quoting:
        file = file.replace(reason=f"its plan waits. See it with: event-pipeline plan {file.plan_id}")
    if file.replan and not file.replan.needs_person:
        cause = "its load sent it back"
        reason = file.reason and file.reason.replace(file.replan.reason, cause)
        file = file.replace(
            reason=reason,
            cause=file.cause,
            awaited_content=file.awaited_content,
            replan=file.replan.replace(reason=cause),
        )
    return file


def _redact_commits(db: sa.Connection, names: set[str], partner: str, own_ids: set[int], own_plans: set[str]) -> None:
    commits = tables.commits
    for commit_id in db.scalars(sa.select(commits.c.id).where(commits.c.table_name.in_(names))).all():
        effects = Effects.from_json(db.execute(sa.select(commits.c.effects).filter_by(id=commit_id)).scalar_one())
        clean = effects.replace(
            outcomes=tuple(outcome for outcome in effects.outcomes if outcome.id not in own_ids),
            plan_ids=tuple(plan_id for plan_id in effects.plan_ids if plan_id not in own_plans),
            sketches={owner: kept for owner, kept in effects.sketches.items() if owner != partner},
        )
        if clean != effects:
            db.execute(commits.update().filter_by(id=commit_id).values(effects=clean.to_json()))


def _hollow_plans(db: sa.Connection, own_plans: Collection[str]) -> None:
    """A plan that made a version keeps its DDL and who approved it, since the table still has both."""
    plans, decisions = tables.plans, tables.decisions
    made_versions = set(db.scalars(sa.select(tables.versions.c.plan_id)))
    for plan_id in own_plans:
        db.execute(repairs.repairs.delete().filter_by(plan_id=plan_id))
        if plan_id not in made_versions:
            db.execute(decisions.delete().filter_by(resolved_id=plan_id))
            continue
        plan = Plan.model_validate_json(db.execute(sa.select(plans.c.body).filter_by(id=plan_id)).scalar_one())
        hollow = Plan(
            table=plan.table,
            version=plan.version,
            partner="",
            layout="",
            mapping=Mapping(entries=()),
            changes=plan.changes,
            notes=("Its partner has been forgotten, and only its DDL is left.",),
        )
        db.execute(plans.update().filter_by(id=plan_id).values(partner="", body=hollow.model_dump_json()))
        db.execute(decisions.delete().filter_by(resolved_id=plan_id).where(decisions.c.verdict != "approved"))
        db.execute(decisions.update().filter_by(resolved_id=plan_id).values(plan_id=plan_id, reason=None))
