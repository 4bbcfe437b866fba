"""Matches a profiled file's headers to one table's columns."""

from collections import Counter
from collections.abc import Collection, Sequence
from collections.abc import Mapping as Lookup
from dataclasses import replace
from functools import cached_property

from event_pipeline.convert.profiler import with_derived
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.reshaping_ideas import reshapings
from event_pipeline.core.plan.transform_ideas import Idea, hints, ideas
from event_pipeline.matching.columns import ColumnMatch, Match, SourceColumn
from event_pipeline.matching.traits import clear_difference, traits_of
from event_pipeline.plans.derivations import Derivation, consumed_keys, unpivot_among
from event_pipeline.plans.fillable import Fillable
from event_pipeline.plans.mapping import Entry
from event_pipeline.plans.plan import Suggestion
from event_pipeline.plans.profiles import FileProfile
from event_pipeline.plans.state import TableState
from event_pipeline.schema.names import header_key
from event_pipeline.schema.sketch import Sketch
from event_pipeline.values.profile import ColumnProfile


class Suggester:
    def __init__(self, pipeline: Pipeline, table: TableState, partner: str, layout: str, profile: FileProfile) -> None:
        self._pipeline, self._table, self._partner, self._profile = pipeline, table, partner, profile
        self._is_known = table.mapping_for(partner, layout) is not None
        self._sketches: dict[str, Sketch] = {}  # of what transforms give
        known = table.entries_of(partner, layout)
        halves = _last_unpivot(known.values(), profile.headers)
        self._profile = with_derived(profile, halves) if halves else profile
        self._earlier = _still_usable(known, self._profile.headers)
        self._reopened = set() if self._is_known else set(filter(self._now_means_another, self._earlier))
        self._earlier = [entry for entry in self._earlier if entry not in self._reopened]

    def suggest(self) -> Suggestion:
        """What the partner's headers meant before stands. The matcher is asked about the rest."""
        profile, earlier = self._profile, self._earlier
        used = {header_key(header) for entry in earlier for header in entry.headers}
        fresh = [header for header in profile.headers if header_key(header) not in used]
        paths = {header: profile.paths_into(header) for header in fresh if self._table.version}
        match = self._match([*fresh, *(label for found in paths.values() for label in found)])
        found = {header_key(column.source): column for column in match.columns}
        found |= {entry.key: _reconsidered(found[entry.key], entry, self._partner) for entry in self._reopened}
        found |= {entry.key: _as_before(entry, self._partner) for entry in earlier}
        derived = {entry.source: entry.derived for entry in earlier if entry.derived}
        spread = [entry.source for entry in earlier if entry.spread]

        for header, into in paths.items():
            is_whole = found[header_key(header)].decision != "new"
            used_paths = {
                k: path for k, path in into.items() if not is_whole and found[header_key(k)].decision != "new"
            }
            for label in into.keys() - used_paths.keys():
                del found[header_key(label)]
            derived |= used_paths
            if used_paths and profile.of(header).type.kind == "struct":
                spread.append(header)
        proposed = []
        if self._table.version and not self._is_known:
            for reshaping in reshapings(profile, found, fresh, self._table, self._partner):
                found.update(reshaping.over(found))
                derived |= reshaping.derived
                proposed += [label for label in reshaping.derived if not reshaping.is_sure]
                fresh = [header for header in fresh if header not in reshaping.headers]
            for idea in list(ideas(profile, [found[header_key(header)] for header in fresh], self._table)):
                if matches := self._try_idea(idea, found):
                    found = {key: m for key, m in found.items() if key not in consumed_keys(idea.derived.values())}
                    found |= {header_key(each.source): each for each in matches}
                    derived |= idea.derived
                    proposed += [each.source for each in matches if each.decision == "ask"][
                        : None if idea.needs_all else 1
                    ]
            plain = [found[key] for key in map(header_key, fresh) if key in found and found[key].source not in derived]
            match = match.replace(notes=(*match.notes, *hints(profile, plain, self._table, found.values())))
        columns = self._named_by_intent(list(found.values()), spread)
        filled = {column.target for column in columns}
        match = match.replace(columns=tuple(columns), absent=tuple(name for name in match.absent if name not in filled))
        if proposed:  # the columns that transforms fill count too
            before, match = match.share, match.recounted(len(profile.headers), len(self._table.types))
            was_too_few = before < self._pipeline.settings.matching.belongs_share <= match.share
            match = match.replace(related=match.related or was_too_few)
        return Suggestion(match=match, derived=derived, proposed=tuple(proposed), spread=tuple(spread))

    def _now_means_another(self, entry: Entry) -> bool:
        """Its values are no longer like those that the partner sent, and its name is that of a column they fit."""
        before = self._table.partner_sketches.get((self._partner, entry.column or ""))
        if entry.derived or before is None:
            return False
        now = traits_of(self._profile.of(entry.source).sketch)
        if not clear_difference(now, traits_of(before), identifiers=True):
            return False
        return any(
            target.is_named(entry.source) and not clear_difference(now, traits_of(target.sketch))
            for target in self._table.targets()
            if target.name != entry.column
        )

    def _try_idea(self, idea: Idea, found: Lookup[str, ColumnMatch]) -> list[ColumnMatch]:
        """Its labels' matches, if it fills a column that is still free. A transform is never sure."""
        used_up = consumed_keys(idea.derived.values())
        taken = {match.target for key, match in found.items() if match.decision != "new" and key not in used_up}
        targets = [
            t for t in self._table.targets() if t.name not in taken and self._table.types[t.name].kind in idea.kinds
        ]
        if not targets or any(header_key(label) in found.keys() - used_up for label in idea.derived):
            return []
        tried = with_derived(self._profile, idea.derived)
        sources = [
            replace(self.source_of(tried.of(label)), header=saying)
            for label, saying in zip(idea.derived, idea.sayings, strict=True)
        ]
        matches = list(self._pipeline.matcher.match(sources, targets).columns)
        fillable = [target.name for target in targets if target.name not in sources[0].cannot_fill]
        if matches[0].decision == "new" and len(fillable) == 1 and not idea.needs_all:
            why = (f"{fillable[0]} is the only column that these values could fill.",)
            matches = [match.replace(decision="new", target=None) for match in matches]
            matches[0] = matches[0].replace(decision="ask", target=fillable[0], confidence=0.5, evidence=why)
        if any(match.decision == "new" for match in (matches if idea.needs_all else matches[:1])):
            return []
        self._sketches |= {label: tried.of(label).sketch for label in idea.derived}
        return [
            match.replace(source=label, decision="new" if match.decision == "new" else "ask")
            for label, match in zip(idea.derived, matches, strict=True)
        ]

    def _match(self, labels: Sequence[str]) -> Match:
        table = self._table
        if self._is_known or not table.version:
            unmatched = (ColumnMatch(source=label, decision="new", target=None, confidence=1) for label in labels)
            return Match(columns=tuple(unmatched), related=True, share=1, coverage=1)
        settled = {entry.source: entry.column for entry in self._earlier if entry.column}
        sources = [SourceColumn(source, table.sketches.get(column, Sketch())) for source, column in settled.items()]
        sources += [self.source_of(self._profile.of(label)) for label in labels]
        share = self._pipeline.settings.matching.belongs_share
        return self._pipeline.matcher.match(sources, table.targets(), share, settled, table.purpose)

    def _named_by_intent(self, columns: list[ColumnMatch], spread: list[str]) -> list[ColumnMatch]:
        table = self._table
        new = [column.source for column in columns if column.decision == "new" and column.source not in spread]
        if not table.intent or not new or table.is_declared:
            return columns
        sources = [
            SourceColumn(source, self._sketches.get(source) or self._profile.of(source).sketch) for source in new
        ]
        fields = self._pipeline.matcher.name_fields(sources, table.intent, table.types)
        return [
            column.replace(
                target=field.name, evidence=(*column.evidence, f"Named after the intent's field {field.name}.")
            )
            if (field := fields.get(column.source))
            else column
            for column in columns
        ]

    def source_of(self, column: ColumnProfile) -> SourceColumn:
        return self._fillable.source(column)

    @cached_property
    def _fillable(self) -> Fillable:
        types = {name: kind for name, kind in self._table.types.items() if name not in self._table.unfilled}
        return Fillable(types, self._pipeline.settings.quarantine, self._table.types)


def _as_before(entry: Entry, partner: str) -> ColumnMatch:
    fate = "Approved" if entry.column or entry.spread else "It filled no field" if entry.other else "Skipped"
    match = ColumnMatch(
        source=entry.source, decision="other" if entry.other else "map", target=entry.column, confidence=1
    )
    return match.replace(evidence=(f"{fate} for {partner} before.",))


def _reconsidered(match: ColumnMatch, entry: Entry, partner: str) -> ColumnMatch:
    why = f"It filled {entry.column} for {partner} before, with values of another kind."
    return match.replace(decision="ask" if match.target else match.decision, evidence=(why, *match.evidence))


def _last_unpivot(entries: Collection[Entry], headers: Sequence[str]) -> dict[str, Derivation]:
    """The two halves of the partner's latest unpivot that these headers allow."""
    turning = [(entry, unpivot) for entry in entries if (unpivot := unpivot_among([entry.derived]))]
    fitting = [unpivot.patterns for _, unpivot in turning if unpivot.matching(headers)]
    return {e.source: e.derived for e, unpivot in turning if e.derived and fitting[-1:] == [unpivot.patterns]}


def _still_usable(entries: Lookup[str, Entry], headers: Sequence[str]) -> list[Entry]:
    """The entries that this file has the headers for, unless two of them would now fill one column."""
    present = set(map(header_key, headers))
    earlier = [entry for entry in entries.values() if present.issuperset(map(header_key, entry.headers))]
    uses = Counter(entry.column for entry in earlier)
    contested = {header_key(h) for entry in earlier if entry.column and uses[entry.column] > 1 for h in entry.headers}
    return [entry for entry in earlier if contested.isdisjoint(map(header_key, entry.headers))]
