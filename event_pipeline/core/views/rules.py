"""A declared table's rules, who breaks them, and whether its intent still says the same."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import sqlalchemy as sa

from event_pipeline.ledger import registry
from event_pipeline.ledger.database import Ledger
from event_pipeline.ledger.file_record import Breaches, State
from event_pipeline.ledger.tables import files
from event_pipeline.plans.declaration import declaration_of
from event_pipeline.plans.state import TableState
from event_pipeline.schema.rules import RuleName


@dataclass(frozen=True)
class Rule:
    column: str
    name: RuleName
    text: str  # as an intent writes it


def rules_of(db: sa.Connection, table: str) -> list[Rule]:
    """Those of its latest version, in the order of its columns."""
    columns = [column for version in registry.history(db, table, last=1) for column in version.schema.columns]
    return [Rule(column.name, name, text) for column in columns for name, text in column.rules.stated.items()]


def breaches_by_partner(ledger: Ledger, table: str) -> dict[Rule, dict[str, int]]:
    """For each rule, the quarantined rows of loaded files that break it. The partner with the most comes first."""
    query = sa.select(files.c.partner, files.c.breaches, sa.func.count()).group_by(files.c.partner, files.c.breaches)
    query = query.where(files.c.table_name == table, files.c.state == State.LOADED, files.c.breaches.is_not(None))
    with ledger.read() as db:
        rules = rules_of(db, table)
        found = db.execute(query.order_by(files.c.partner)).all() if rules else []
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for partner, breaches, alike in found:
        for column, name, rows in Breaches.model_validate_json(breaches).counts:
            counts[column, name][partner] += rows * alike
    return {rule: dict(counts[rule.column, rule.name].most_common()) for rule in rules}


def differs_from_intent(table: TableState, doc: str) -> bool:
    """Whether declaring the table would change it. Raises PipelineError if its intent cannot be a declaration."""
    if table.intent is None:
        return False
    wanted = declaration_of(table.intent, table.types)
    fields = [(c.name, str(c.type), c.doc, c.rules) for c in wanted.columns if c.name not in table.enriched]
    present = [(c.name, str(c.type), c.doc, c.rules) for c in table.columns if c.name in table.fields]
    return (fields, wanted.other_headers, wanted.doc) != (present, table.other_headers, doc)
