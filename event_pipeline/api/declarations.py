"""The part of `Home` that declares a table, and writes its intent."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from event_pipeline.api.arguments import Place
from event_pipeline.api.plans import Plan
from event_pipeline.api.repairs import Repairs
from event_pipeline.errors import PipelineError, UsageError
from event_pipeline.ledger import registry
from event_pipeline.matching.intent import home_path, intent_paths, read_intent
from event_pipeline.schema.names import check_table_name
from event_pipeline.schema.types import TableTypes

if TYPE_CHECKING:
    from event_pipeline.core.intents.enrichment import EnrichedIntent
    from event_pipeline.plans.declaration import Declaration


@dataclass(frozen=True)
class Draft:
    """An intent that has been written, and is not yet declared."""

    table: str
    path: Path
    fields: tuple[str, ...]
    notes: tuple[str, ...]  # what to check, or what could not be carried over


class Declarations(Repairs):
    def declare(
        self,
        table: str | None = None,
        *,
        contract: Place | None = None,
        part: str | None = None,
        overwrite: bool = False,
    ) -> Plan:
        """Plan to give a table, new or not, the fields, types and rules of its intent.

        With `contract`, an ODCS file, the intent is first written from that. `part` chooses among its schemas, and
        `overwrite` replaces an intent that differs. The plan's notes say what could not be carried over.
        """
        if contract is None:
            if part or overwrite:
                raise UsageError("--part and --overwrite need a contract. Give one with --from.")
            return self._declare(_named(table))
        draft = self._from_contract(table, Path(contract), part, overwrite)
        try:
            return self._declare(draft.table, draft.notes)
        except PipelineError as error:
            lines = (str(error), f"The contract's intent is in {draft.path}.", *draft.notes)
            raise PipelineError("\n".join(lines)) from None

    def draft_intent(
        self,
        table: str | None = None,
        *,
        sample: Place | None = None,
        contract: Place | None = None,
        part: str | None = None,
    ) -> Draft:
        """Write a table's first intent, from its columns, a sample file or a contract. It plans and replaces nothing.

        `part` chooses among a sample's sheets or members, or a contract's schemas.
        """
        from event_pipeline.core.drafts import from_sample

        if contract is not None:
            if sample is not None:
                raise UsageError("Give a sample or a contract, and not both.")
            return self._from_contract(table, Path(contract), part, overwrite=False)
        table = _named(table)
        if existing := intent_paths(self.path).get(table):
            step = "Edit it" if existing.is_relative_to(self.path) else "Edit the copy that `init` makes of it"
            raise PipelineError(
                f"{table} has an intent already, {existing}, and a draft replaces none. "
                f"{step}, and run: event-pipeline declare {table}"
            )
        if sample is not None:
            declaration, notes = from_sample(self._open_to_read(), table, os.fspath(sample), part)
        elif part:
            raise UsageError("--part needs a file. Give one with --from.")
        else:
            declaration, notes = self._as_it_is(table), []
        return _draft(table, self._write(table, declaration), declaration, notes)

    def enrich_intent(self, table: str, *, dry_run: bool = False) -> EnrichedIntent:
        """Have the language model add `Also called` and `Not` lines to the table's intent, which is all that it sees.

        Read what is `added`, since a header under `Also called` loads without a review. `dry_run` writes nothing.
        """
        from event_pipeline.core.intents.enrichment import enrich_intent

        self._require_folder()
        # The answer is cached in the ledger, so that what a dry run has shown is what is written later.
        pipeline = self.pipeline if self.settings.llm else self.pipeline_to_read
        return enrich_intent(pipeline, check_table_name(table), dry_run)

    def _declare(self, table: str, notes: tuple[str, ...] = ()) -> Plan:
        from event_pipeline.core.repair.declare import Declare, declared_by_intent

        declaration = declared_by_intent(self.pipeline.table_state(table))
        return self._propose(table, Declare, declaration=declaration, notes=notes)

    def _from_contract(self, table: str | None, file: Path, part: str | None, overwrite: bool) -> Draft:
        from event_pipeline.contracts.reading import ContractSchema
        from event_pipeline.plans.declaration import declaration_of

        schema = ContractSchema(file, None if table is None else check_table_name(table), part)
        table, latest = schema.table, self._latest(schema.table)
        types = TableTypes(latest.columns if latest else ())
        declaration, notes = schema.take_declaration(types, self.settings.limits.columns)
        if existing := intent_paths(self.path).get(table):
            with suppress(PipelineError):  # one that cannot be read differs
                intent, fields = read_intent(existing), {column.name for column in declaration.columns}
                # Most contracts have no other names, and importing one must not cost the intent its own.
                kept = {name: names for name, names in intent.other_names.items() if name in fields}
                declaration = declaration.replace(other_names=kept | declaration.other_names)
                if declaration_of(intent, types) == declaration:
                    return _draft(table, existing, declaration, notes)
            if not overwrite:
                raise PipelineError(
                    f"{existing} differs from {file}, so nothing was written. "
                    "To replace it, add --overwrite, without --draft."
                )
        return _draft(table, self._write(table, declaration), declaration, notes)

    def _as_it_is(self, table: str) -> Declaration:
        from event_pipeline.plans.declaration import declaration_from

        if (latest := self._latest(table)) is None:
            raise PipelineError(
                f'There is no table "{table}" to draft from. '
                f"Give a sample of its files: event-pipeline declare {table} --draft --from SAMPLE_FILE"
            )
        return declaration_from(latest.columns, latest.doc, latest.other_headers)

    def _latest(self, table: str) -> registry.Schema | None:
        from event_pipeline.core.commit.recovery import recover_idle

        pipeline = self._open_to_read()
        recover_idle(pipeline.ledger, pipeline.lake)
        with pipeline.ledger.read() as db:
            return next((version.schema for version in registry.history(db, table, last=1)), None)

    def _write(self, table: str, declaration: Declaration) -> Path:
        from event_pipeline.core.drafts import write_intent

        path = home_path(self.path, table)
        write_intent(path, table, declaration)
        return path


def _named(table: str | None) -> str:
    if table is None:
        raise UsageError("Name the table, as NAMESPACE.NAME. Only a contract can name its own.")
    return check_table_name(table)


def _draft(table: str, path: Path, declaration: Declaration, notes: list[str]) -> Draft:
    return Draft(table, path, tuple(column.name for column in declaration.columns), tuple(notes))
