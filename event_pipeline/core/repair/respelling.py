"""Offers to map the near spellings that loaded files have of a column's newly allowed values."""

from collections import defaultdict, deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import convert
from event_pipeline.core.repair.work import mapping_of
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.plans import mapping as mappings
from event_pipeline.plans.derivations import ValueMap, followed_by
from event_pipeline.plans.field_questions import about_near_values
from event_pipeline.plans.near_spellings import near_spellings
from event_pipeline.plans.plan import Question
from event_pipeline.schema.types import TableTypes

Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Respelling:
    questions: tuple[Question, ...] = ()
    pairs: dict[tuple[str, str | None, str], Pairs] = field(default_factory=dict)  # by partner, layout and column

    def applied(self, mapping: mappings.Mapping, partner: str, layout: str | None) -> mappings.Mapping:
        def mapped(entry: mappings.Entry) -> mappings.Entry:
            pairs = self.pairs.get((partner, layout, entry.column or ""))
            if not pairs or entry.derived != entry.transform:  # no transform can follow a path
                return entry
            step = ValueMap(kind="values", header=entry.source, pairs=pairs)
            return entry.replace(derived=followed_by(entry.derived, entry.source, step))

        return mappings.Mapping(entries=tuple(map(mapped, mapping.entries)))


def respelling(
    pipeline: Pipeline,
    types: TableTypes,
    columns: Collection[str],
    loaded: Sequence[FileRecord],
    answers: Mapping[str, str],
) -> Respelling:
    """A layout is given only the spellings that its own files have."""
    unlisted: dict[tuple[str, str | None, str], set[str]] = defaultdict(set)
    for file in (file for file in loaded if not mapping_of(file).columns.isdisjoint(columns)):
        deque(conversion := convert(pipeline, file, types), maxlen=0)
        for column in conversion.unlisted.keys() & set(columns):
            unlisted[file.partner, file.layout, column] |= conversion.unlisted[column]
    near = {key: near_spellings(texts, types.rules[key[2]].values) for key, texts in unlisted.items()}
    questions = {
        column: about_near_values(column, pairs).answered_from(answers)
        for column in sorted(columns)
        if (pairs := tuple(sorted({pair for key, own in near.items() if key[2] == column for pair in own})))
    }
    wanted = {key: pairs for key, pairs in near.items() if pairs and questions[key[2]].choice == "map"}
    return Respelling(tuple(questions.values()), wanted)
