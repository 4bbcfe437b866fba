"""Which column each header fills, and the read spec by which one file is read."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from collections.abc import Mapping as Lookup
from typing import Any

from pydantic import Field

from event_pipeline.frozen import Frozen
from event_pipeline.plans.derivations import Derivation, steps_of, unpivot_among
from event_pipeline.plans.omissions import Omission, Period
from event_pipeline.schema.formats import FileFormat, ValueFormat
from event_pipeline.schema.names import header_key
from event_pipeline.schema.types import OTHER


def digest(value: Any, length: int) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


def layout_of(headers: Iterable[str]) -> str:
    """The same for a set of headers, whatever their order, case or spacing."""
    return digest(sorted(map(header_key, headers)), 24)


class Entry(Frozen):
    source: str
    column: str | None  # None: the header is skipped
    format: ValueFormat = ValueFormat()
    derived: Derivation | None = None  # then `source` is only a label
    spread: bool = False  # a struct whose fields each have an entry, so that a new field needs a plan
    overruled: bool = False  # a person chose the format for one file, against what its values or its partner said
    holds_type: bool = False  # in this file, a value that needs another type is bad, and calls for no plan
    other: bool = False  # it fills no field of a declared table, and was not skipped by a person

    @property
    def destination(self) -> str | None:
        """As an edit names it."""
        return OTHER.name if self.other else self.column

    @property
    def transform(self) -> Derivation | None:
        return self.derived if steps_of(self.derived) else None

    @property
    def key(self) -> str:
        return header_key(self.source)

    @property
    def headers(self) -> tuple[str, ...]:
        return self.derived.headers if self.derived else (self.source,)


class Mapping(Frozen):
    entries: tuple[Entry, ...]

    @property
    def columns(self) -> set[str]:
        return {entry.column for entry in self.entries if entry.column}

    @property
    def destinations(self) -> set[str]:
        """The columns that it fills, with `_other`."""
        return {entry.destination for entry in self.entries if entry.destination}

    @property
    def uses_path(self) -> bool:
        return any(step.kind == "from_path" for entry in self.entries for step in steps_of(entry.derived))

    @property
    def derived(self) -> dict[str, Derivation]:
        """By label."""
        return {entry.source: entry.derived for entry in self.entries if entry.derived}

    def unpivots(self, headers: Sequence[str]) -> bool:
        """Whether it unpivots some of these headers, and the rest are just those that it knows."""
        unpivot = unpivot_among(self.derived.values())
        if not (unpivot and (turned := unpivot.matching(headers))):
            return False
        known = {header_key(header) for entry in self.entries for header in entry.headers}
        made_up = {header_key(unpivot.values_header), header_key(unpivot.names_header)}
        return known - made_up == set(map(header_key, set(headers) - set(turned)))

    @property
    def by_header(self) -> dict[str, str | None]:
        """Each header, path and label, with the first column that it fills."""
        found = {entry.source: entry.column for entry in self.entries}
        keys = set(map(header_key, found))
        used_up = ((header, entry.column) for entry in reversed(self.entries) for header in entry.headers)
        return found | {header: column for header, column in used_up if header_key(header) not in keys}

    def spelled_as(self, headers: Iterable[str]) -> "Mapping":
        """This mapping with the spelling and order of one file's headers."""
        written = {header_key(header): header for header in headers}
        order = {key: place for place, key in enumerate(written)}
        entries = (entry.replace(source=written.get(entry.key, entry.source)) for entry in self.entries)
        return Mapping(entries=tuple(sorted(entries, key=lambda entry: order.get(entry.key, len(order)))))

    def renamed(self, names: Lookup[str, str]) -> "Mapping":
        """With these columns under their new names."""
        entries = (entry.replace(column=names.get(entry.column or "", entry.column)) for entry in self.entries)
        return Mapping(entries=tuple(entries)) if names else self

    def following(self, before: "Mapping", after: "Mapping") -> "Mapping":
        """One file's own mapping, with just what a correction changed in its partner's."""
        own, stored = ({entry.key: entry for entry in mapping.entries} for mapping in (self, before))

        def merged(entry: Entry) -> Entry:
            if entry.key not in own or entry.key not in stored:
                return entry
            was, usual = own[entry.key], stored[entry.key]
            spelling = {name: value for name, value in entry.format if value != getattr(usual.format, name)}
            changed = {name: value for name, value in entry if value != getattr(usual, name) and name != "source"}
            return was.replace(**changed | {"format": was.format.replace(**spelling)})

        # A transform that only one of the two has stays that one's.
        kept = [entry for entry in after.entries if entry.key in own or entry.key not in stored]
        known = stored.keys() | {entry.key for entry in kept}
        return Mapping(entries=(*map(merged, kept), *(entry for entry in self.entries if entry.key not in known)))

    def for_later_files(self) -> "Mapping":
        """A partner who has used two spellings has no usual one, so the next unclear file asks again."""
        entries = (
            entry.replace(format=entry.format.replace(date_order=None, decimal_mark=None), overruled=False)
            if entry.overruled
            else entry
            for entry in self.entries
        )
        return Mapping(entries=tuple(entry.replace(holds_type=False) for entry in entries))

    def essence(self) -> list[Any]:
        """What identifies it: not the headers' order or spelling."""
        entries = sorted(self.entries, key=lambda entry: (entry.key, entry.column or ""))
        return [entry.replace(source=entry.key).model_dump(mode="json", exclude_defaults=True) for entry in entries]


class Fix(Frozen):
    """A person's correction of a value that put rows in quarantine."""

    source: str
    old: str
    new: str


class ReadSpec(Frozen):
    """All that is needed to turn one archived file into the same rows again, and what was allowed for it."""

    mapping: Mapping
    file_format: FileFormat = FileFormat()
    path: str = ""  # the file's, where the mapping takes a value from it
    fixes: tuple[Fix, ...] = ()
    is_profiled: bool = False  # the mapping was fitted to this very file
    is_untried: bool = False  # until its load has checked what a trial would have
    accepts_bad_rows: bool = False
    accepts_duplicate: bool = Field(False, alias="accepts_twin")  # load it although another file brought the same rows
    # The loaded file of the same name that it was compared with.
    previous_version: int | None = Field(None, alias="namesake")
    corrects_previous: bool = Field(False, alias="corrects_namesake")
    # Each of them is there again, as it was or put right.
    keeps_previous_rows: bool = Field(False, alias="keeps_namesakes_rows")
    answers: tuple[tuple[str, str], ...] = ()  # to the questions that the load asks, by id
    omissions: tuple[Omission, ...] = ()
    covers: Period | None = None  # for which it has replaced the rows of the files that it overlaps

    def as_delivered(self) -> "ReadSpec":
        """On which every row is given as the partner sent it."""
        return self.replace(fixes=(), omissions=())

    def without_repeats(self) -> "ReadSpec":
        """On which the rows that repeated a unique value are judged again."""
        return self.replace(omissions=tuple(omission for omission in self.omissions if not omission.unique))
