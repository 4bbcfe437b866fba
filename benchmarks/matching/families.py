"""Reads families: many partners' files for one declared table. The matching page describes the folder."""

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import permutations
from pathlib import Path

from cases import Case

from event_pipeline.convert.profiler import profile_file
from event_pipeline.matching.columns import TargetColumn
from event_pipeline.plans.fillable import Fillable
from event_pipeline.plans.mapping import Entry, Mapping
from event_pipeline.plans.state import StoredMapping, TableState
from event_pipeline.readers.detection import open_file
from event_pipeline.schema.formats import EDITION, FileFormat, Limits
from event_pipeline.schema.rules import Rules
from event_pipeline.schema.sketch import Sketch, blend
from event_pipeline.schema.type_syntax import parse_any_type
from event_pipeline.schema.types import Column
from event_pipeline.settings import QuarantineSettings
from event_pipeline.values.profile import ColumnProfile

TYPES = {"string": "text", "integer": "long", "decimal": "decimal(38,10)", "date": "date", "timestamp": "timestamp"}
FEW, MANY = (1, 1, 2), 12  # how many other partners' files the table has taken
MAX_PAIRS = 14


@dataclass(frozen=True)
class Delivery:
    partner: str
    path: Path
    columns: dict[str, ColumnProfile]
    fields: dict[str, list[str]]  # the headers that may fill each, the best first
    either_way: set[tuple[str, str]]


@dataclass(frozen=True)
class Family:
    name: str
    purpose: str
    columns: tuple[Column, ...]
    deliveries: list[Delivery]

    def case(self, delivery: Delivery, earlier: Sequence[Delivery]) -> Case:
        """The file against the declared table, once that has taken the earlier ones."""
        table = self._table(earlier)
        return Case(
            name=f"{self.name}/{delivery.partner}/{delivery.path.name} after {len(earlier)}",
            family=self.name,
            files=(delivery.path, delivery.path),
            sources=list(map(Fillable(table.types, QuarantineSettings()).source, delivery.columns.values())),
            targets=table.targets(),
            matches={header: field for field, headers in delivery.fields.items() for header in headers},
            ambiguous={
                (header, field) for header, field in delivery.either_way if header not in delivery.fields[field]
            },
            unrelated=False,
            purpose=self.purpose,
        )

    def _table(self, earlier: Sequence[Delivery]) -> TableState:
        mappings, sketches = [], dict[tuple[str, str], Sketch]()
        for delivery in earlier:
            fills = {headers[0]: field for field, headers in delivery.fields.items() if headers}
            entries = tuple(Entry(source=h, column=fills.get(h), other=h not in fills) for h in delivery.columns)
            mapping = Mapping(entries=entries)
            mappings.append(StoredMapping(delivery.partner, delivery.path.name, 1, "", mapping, datetime.now(UTC)))
            sketches |= {(delivery.partner, field): delivery.columns[header].sketch for header, field in fills.items()}
        blended = {name: blend([s for (_, each), s in sketches.items() if each == name]) for _, name in sketches}
        return TableState(self.name, 1, self.columns, mappings, blended, sketches, other_headers="keep")


def read_families(*roots: Path) -> list[Family]:
    return [_family(path.parent) for root in roots for path in sorted(root.rglob("fields.json"))]


def in_order(family: Family) -> Iterator[Case]:
    """Each file after those before it, as a table is really filled."""
    return (family.case(delivery, family.deliveries[:place]) for place, delivery in enumerate(family.deliveries))


def at_many_ages(family: Family) -> Iterator[Case]:
    """Each file against a table that has taken none, a few and many of the other partners' files."""
    dice = random.Random(family.name)
    for delivery in family.deliveries:
        others = [other for other in family.deliveries if other.partner != delivery.partner]
        for count in (0, dice.choice(FEW), min(MANY, len(others))):
            yield family.case(delivery, dice.sample(others, min(count, len(others))))


def as_pairs(family: Family) -> Iterator[Case]:
    """One partner's file against another's, with no declaration. Only the declared fields are labelled."""
    pairs = [(one, other) for one, other in permutations(family.deliveries, 2) if one.partner != other.partner]
    for source, target in random.Random(family.name).sample(pairs, min(len(pairs), MAX_PAIRS)):
        types = {header: column.type for header, column in target.columns.items() if column.filled}
        mine, theirs = ({h: field for field, found in each.fields.items() for h in found} for each in (source, target))
        matches = {h: target.fields[f][0] for h, f in mine.items() if source.fields[f][:1] == [h] and target.fields[f]}
        yield Case(
            name=f"{family.name}/{source.partner} to {target.partner}",
            family=family.name,
            files=(target.path, source.path),
            sources=list(map(Fillable(types, QuarantineSettings()).source, source.columns.values())),
            targets=[TargetColumn(header, column.sketch) for header, column in target.columns.items()],
            matches=matches,
            ambiguous={
                (header, name)
                for header in source.columns
                for name in target.columns
                if matches.get(header) != name
                if mine.get(header) == theirs.get(name)
                or (header, theirs.get(name)) in source.either_way
                or (name, mine.get(header)) in target.either_way
            },
            unrelated=False,
        )


def _family(folder: Path) -> Family:
    wanted, truth = (json.loads((folder / name).read_text(encoding="utf-8")) for name in ("fields.json", "truth.json"))
    columns = tuple(
        Column(
            name=field["name"],
            type=parse_any_type(TYPES[field["type"]]),
            doc=field["description"],
            rules=Rules(required=field["required"]),
        )
        for field in wanted["fields"]
    )
    deliveries = []
    for name, labels in truth["files"].items():
        path = folder / "files" / name
        profile = profile_file(open_file(path, path.name, FileFormat(edition=EDITION), Limits()), path.name)
        found = {header: profile.of(header) for header in profile.headers}
        # The reader trims headers.
        labels["fields"] = {field: [h.strip() for h in headers] for field, headers in labels["fields"].items()}
        if unread := {header for headers in labels["fields"].values() for header in headers} - found.keys():
            print(f"{path} is left out: it was read without {sorted(unread)}")
            continue
        either_way = {(header.strip(), field) for header, field in labels["either_way"]}
        deliveries.append(Delivery(name.partition("/")[0], path, found, labels["fields"], either_way))
    return Family(folder.name, wanted["subject"], columns, deliveries)
