"""Plans loaded layouts again with edits, for a remap, a merge or a declaration."""

from collections.abc import Callable, Iterator, Sequence
from collections.abc import Mapping as Lookup
from dataclasses import dataclass, replace

from event_pipeline.convert.profiler import profile_file, with_derived
from event_pipeline.convert.reshaping import unpivoted
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import open_archived
from event_pipeline.core.read.previews import sampled
from event_pipeline.core.repair.remap_edits import edits_for, headers_concerned, newly_unpivoted, reasked_topics
from event_pipeline.core.repair.work import Request, Work, loaded_files, mapping_of, with_mapping
from event_pipeline.errors import EditError, PipelineError, few_of
from event_pipeline.ledger import files, registry, tables
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.matching.columns import Match
from event_pipeline.plans.builder import PlanInputs, build_plan
from event_pipeline.plans.derivations import Derivation, NestedPath, leaves_rows_out, unpivot_among
from event_pipeline.plans.edits import Choice, Edits
from event_pipeline.plans.mapping import Entry, Mapping
from event_pipeline.plans.plan import LayoutMapping, Plan, PlannedColumn, Question, Suggestion
from event_pipeline.plans.sources import derived_in_effect
from event_pipeline.plans.state import StoredMapping, TableState
from event_pipeline.readers.rows import Ambiguity, Chunk, Reader
from event_pipeline.schema.changes import apply_changes
from event_pipeline.schema.ddl import diff_columns
from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.names import column_name, header_key
from event_pipeline.schema.sketch import Sketch
from event_pipeline.schema.types import ColumnType


def current_mapping(table: TableState, partner: str) -> Plan:
    """All the partner's headers as they are mapped now, in the shape of a plan so that it can be edited like one."""
    own = [stored for stored in table.mappings if stored.partner == partner]
    if not own:
        partners = few_of(sorted({stored.partner for stored in table.mappings}), partner) or "none"
        raise PipelineError(f'{table.name} has no mapping for "{partner}". Its partners are: {partners}.')
    entries = {entry.key: entry for stored in own for entry in stored.mapping.entries}
    columns = tuple(_as_stored(entry, table) for entry in entries.values())
    mapping = Mapping(entries=tuple(entries.values()))
    plan = Plan(table=table.name, version=table.version, partner=partner, layout="", mapping=mapping, columns=columns)
    return plan.replace(fields=table.fields)


class Remapper:
    """Takes layouts one by one, so that each sees the columns that those before it added or widened."""

    def __init__(self, pipeline: Pipeline, table: TableState) -> None:
        self._pipeline, self._before, self.table = pipeline, table, table
        self.mappings: list[LayoutMapping] = []
        self.changed: list[FileRecord] = []
        self.questions: list[Question] = []
        self._plans: list[Plan] = []

    def apply(self, partner: str, edits: Edits) -> None:
        current_mapping(self.table, partner)
        for reading in self._readings(partner):
            edits = self._apply_to(reading, edits)

    def move(self, column: str, into: str, answers: dict[str, str]) -> None:
        """Whichever header has filled the column."""
        self.redirect(lambda each: {e.key: into for e in each.mapping.entries if e.column == column}, answers)

    def redirect(
        self,
        moves: Callable[[StoredMapping], Lookup[str, str]],
        answers: dict[str, str],
        paths: Lookup[str, NestedPath] = {},
    ) -> None:
        """`moves` gives, for each mapping of any partner, the columns that headers or `paths` are to fill, by key."""
        for partner in dict.fromkeys(stored.partner for stored in self._before.mappings):
            for reading in self._readings(partner):
                if moved := {key: Choice(column=column) for key, column in moves(reading.stored).items()}:
                    into: dict[str, Derivation | None] = {
                        k: path for k, path in paths.items() if header_key(k) in moved
                    }
                    sources = (*(e.source for e in reading.stored.mapping.entries if e.key in moved), *into)
                    asked = set(map(column_name, sources))
                    own = {name: answer for name, answer in answers.items() if name.partition(".")[0] in asked}
                    self._apply_to(reading, Edits(choices=moved, answers=own, derived=into))

    def _readings(self, partner: str) -> Iterator["_Reading"]:
        loaded = loaded_files(self._pipeline.ledger, self.table, partner=partner)
        for stored in (stored for stored in self._before.mappings if stored.partner == partner):
            own = [file for file in loaded if file.layout == stored.layout]
            alike: dict[str, list[FileRecord]] = {}
            for file in own:
                alike.setdefault(repr(mapping_of(file).essence()), []).append(file)
            ways = [replace(stored, mapping=mapping_of(group[0])) for group in alike.values()]
            current = [way for way in ways if way.mapping.for_later_files().essence() == stored.mapping.essence()]
            for way, group in zip(ways, alike.values(), strict=True):
                yield _Reading(way, group, group, stored.mapping if current and way is current[-1] else None)
            if not current:
                yield _Reading(stored, [], own, stored.mapping)

    def work(self, request: Request, summary: str, partner: str = "", dropping: str | None = None) -> Work:
        columns = [column for column in self.table.columns if column.name != dropping]
        planned = {header_key(column.source): column for plan in self._plans for column in plan.columns}
        entries = {entry.key: entry for plan in self._plans for entry in plan.mapping.entries}
        questions = tuple({question.id: question for question in self.questions}.values())
        plan = request.plan(
            self._before,
            summary,
            self.mappings,
            partner=partner,
            mapping=Mapping(entries=tuple(entries.values())),
            changes=tuple(diff_columns(self._before.columns, columns)),
            columns=tuple(planned.values()),
            sketches={source: sketch for plan in self._plans for source, sketch in plan.sketches.items()},
            questions=questions,
            fields=self.table.fields,
            remembers={q.kind: q.choice for q in questions if q.kind in _FORMAT_KINDS and not q.about_file},
            refuses=tuple(dict.fromkeys(pair for plan in self._plans for pair in plan.refuses)),
        )
        return Work(plan, reload=self.changed)

    def _apply_to(self, reading: "_Reading", edits: Edits) -> Edits:
        """Returns the edits for the next reading, in which a column made here is an existing one."""
        stored, loaded = reading.stored, reading.files
        own = edits_for(stored.mapping, edits)
        reasked = {e.key for e in stored.mapping.entries if {column_name(e.source)} & reasked_topics(edits.answers)}
        headers = headers_concerned(stored.mapping, own, reasked)
        if not headers and not own.derived:
            return edits
        turned = newly_unpivoted(stored.mapping, own)
        # The transforms that choose the rows decide which values are fitted.
        choosing = [e for e in stored.mapping.entries if leaves_rows_out(e.derived) or unpivot_among([e.derived])]
        headers |= {header_key(header) for entry in choosing for header in entry.headers}
        if unpivot := unpivot_among([*own.derived.values(), *(entry.derived for entry in choosing)]):
            headers |= {header_key(unpivot.values_header), header_key(unpivot.names_header)}
        concerned = [
            e for e in stored.mapping.entries if e.key in own.keys or headers & set(map(header_key, e.headers))
        ]
        plan = self._plan(stored, concerned, own, reasked, reading.samples or self._once_loaded(stored), headers)
        fresh = {entry.key: entry for entry in plan.mapping.entries}
        # A partner who has used two spellings still has no usual one.
        for key in fresh.keys() & {entry.key for entry in concerned if entry.overruled} - reasked:
            fresh[key] = fresh[key].replace(overruled=True)
        gone = {entry.key for entry in concerned} | turned

        def remapped(mapping: Mapping) -> Mapping:
            old = {entry.key: entry for entry in mapping.entries}
            # A file that was read by a format of its own keeps it, unless the format is what is being put right.
            entries = {key: entry for key, entry in old.items() if key not in gone or key in fresh} | {
                key: old[key]
                if key in old and _is_same(old[key], entry) and key not in reasked | own.zones.keys()
                else entry
                for key, entry in fresh.items()
            }
            return _one_header_each(Mapping(entries=tuple(entries.values())))

        mapping = remapped(stored.mapping).for_later_files()
        if reading.for_later and mapping.essence() != reading.for_later.essence():
            self.mappings.append(LayoutMapping(partner=stored.partner, layout=stored.layout, mapping=mapping))
        again = [with_mapping(file, remapped(mapping_of(file))) for file in loaded]
        self.changed += [new for old, new in zip(loaded, again, strict=True) if old.read_spec != new.read_spec]
        # Once these values are in a column, it is not an empty one that the next reading may give any type.
        filled = {
            e.column: plan.sketches[e.source] for e in fresh.values() if e.column and plan.sketches[e.source].filled
        }
        sketches = self.table.sketches | {
            c: s for c, s in filled.items() if not self.table.sketches.get(c, Sketch()).filled
        }
        self.table = replace(self.table, columns=apply_changes(self.table.columns, plan.changes), sketches=sketches)
        self.questions += plan.questions
        self._plans.append(plan)
        made = {
            key: Choice(column=fresh[key].column) for key, choice in own.choices.items() if choice.new and key in fresh
        }
        return edits.replace(choices=edits.choices | made)

    def _plan(
        self,
        stored: StoredMapping,
        concerned: Sequence[Entry],
        edits: Edits,
        reasked: set[str],
        sources: Sequence[FileRecord],
        headers: set[str],
    ) -> Plan:
        """An ordinary plan, for just the headers concerned and all their files at once."""
        columns = tuple(_as_stored(entry, self.table) for entry in concerned)
        suggestion = Suggestion(
            match=Match(columns=columns, related=True, share=1, coverage=1),
            derived={entry.source: entry.derived for entry in concerned if entry.derived},
            spread=tuple(entry.source for entry in concerned if entry.spread),
        )
        readers = [
            open_archived(self._pipeline, file, file.read_spec.file_format)
            for file in sampled(sources)
            if file.read_spec
        ]
        derived = derived_in_effect(suggestion, edits)
        readers = [unpivoted(reader, derived) for reader in readers]
        edition = min((file.read_spec.file_format.edition for file in sources if file.read_spec), default=1)
        profile = profile_file(_Together(readers, headers), sources[0].uri, edition)
        profile = with_derived(profile, derived)
        unsettled = (e.replace(format=ValueFormat(unit=e.format.unit)) if e.key in reasked else e for e in concerned)
        others = [o for o in self.table.mappings if (o.partner, o.layout) != (stored.partner, stored.layout)]
        table = replace(self.table, mappings=[*others, replace(stored, mapping=Mapping(entries=tuple(unsettled)))])
        with self._pipeline.ledger.read() as db:
            remembered = {} if reasked else registry.answers_of(db, stored.partner)
        quarantine = self._pipeline.settings.quarantine
        return build_plan(
            PlanInputs(table, stored.partner, stored.layout, profile, suggestion, edits, remembered, quarantine)
        ).plan

    def _once_loaded(self, stored: StoredMapping) -> list[FileRecord]:
        """A layout none of whose files is loaded still needs some values to be fitted."""
        with self._pipeline.ledger.read() as db:
            where = {"table_name": self.table.name, "partner": stored.partner, "layout": stored.layout}
            found = files.newest(db, 1, None, None, state=(State.REPLACED, State.UNLOADED), **where)
            found = found or files.find(db, tables.files.c.read_spec.is_not(None), limit=1, **where)
        if not found:
            raise PipelineError(
                f"One of {stored.partner}'s mappings was imported and has loaded no file, so there are no values to "
                "fit. Edit it with `event-pipeline mappings export` and `mappings import`."
            )
        return found


_FORMAT_KINDS = ("date_order", "decimal_mark")


@dataclass(frozen=True)
class _Reading:
    """Files of one layout that were read alike. Those from before a change of unit or spelling keep their own way."""

    stored: StoredMapping
    files: list[FileRecord]
    samples: list[FileRecord]  # whose values the edits are fitted to
    for_later: Mapping | None  # the stored mapping, if it comes from this reading


@dataclass(frozen=True)
class _Together:
    """Some headers of several files of one layout, read as one file."""

    readers: Sequence[Reader]
    keys: set[str]
    ambiguities: Sequence[Ambiguity] = ()
    notes: Sequence[str] = ()

    @property
    def headers(self) -> Sequence[str]:
        return [header for header in self.readers[0].headers if header_key(header) in self.keys]

    @property
    def native(self) -> Lookup[str, ColumnType]:
        first, *rest = self.readers
        return {header: kind for header, kind in first.native.items() if all(header in other.native for other in rest)}

    @property
    def comma_likely(self) -> bool:
        return any(reader.comma_likely for reader in self.readers)

    def chunks(self) -> Iterator[Chunk]:
        headers = self.headers
        for reader in self.readers:
            own = {header_key(header): header for header in reader.headers}
            for chunk in reader.chunks():
                cells = chunk.cells.select([own[header_key(header)] for header in headers]).rename_columns(headers)
                yield replace(chunk, given=cells, bad=())


def _is_same(old: Entry, new: Entry) -> bool:
    kept = {"format": old.format, "overruled": old.overruled, "holds_type": old.holds_type, "source": old.source}
    return old == new.replace(**kept) and old.format != ValueFormat()


def _one_header_each(mapping: Mapping) -> Mapping:
    filled_by: dict[str, str] = {}
    for entry in mapping.entries:
        if entry.column and filled_by.setdefault(entry.column, entry.source) != entry.source:
            raise EditError(
                f'"{filled_by[entry.column]}" and "{entry.source}" come in one file, so they cannot both fill '
                f"{entry.column}. Skip one, or join them with a transform.",
                entry.source,
            )
    return mapping


def _as_stored(entry: Entry, table: TableState) -> PlannedColumn:
    transform = str(entry.transform) if entry.transform else None
    kind = str(table.types.get(entry.column or "", ""))
    return PlannedColumn(
        source=entry.source,
        decision="other" if entry.other else "map",
        target=entry.column,
        confidence=1,
        type=kind,
        transform=transform,
    )
