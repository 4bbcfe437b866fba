"""How near names are to the lexicon's fields. It is remembered, since a table's names come up for every file."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from event_pipeline.matching.embedding import Embedder, Matrix
from event_pipeline.matching.lexicon import Field
from event_pipeline.matching.likeness import containment, letters_shared
from event_pipeline.matching.matrices import blocks, by_group
from event_pipeline.matching.remembered import Remembered
from event_pipeline.matching.usage import Usage
from event_pipeline.matching.words import Words

MAX_REMEMBERED = 2**15  # pairs of a name and a subject


class Nearness:
    def __init__(self, usage: Usage, embedder: Embedder | None) -> None:
        self._usage, self._embedder = usage, embedder
        self._remembered = Remembered[tuple[Words, int], Matrix](MAX_REMEMBERED)

    def of(self, names: Sequence[Words], subjects: Sequence[int]) -> Matrix:
        """Of each name to each field's nearest spelling, from 0 to 1, for these subjects' fields in turn."""
        found = self._remembered.answers([(name, subject) for name in names for subject in subjects], self._by_subject)
        return np.concatenate(found).reshape(len(names), -1)

    def _by_subject(self, pairs: Sequence[tuple[Words, int]]) -> Iterator[Matrix]:
        names = list(dict.fromkeys(name for name, _ in pairs))
        fields: list[Field] = []
        spans = {}
        for subject in dict.fromkeys(subject for _, subject in pairs):
            own = self._usage.lexicon.subjects[subject].fields
            spans[subject] = slice(len(fields), len(fields) + len(own))
            fields += own
        near = dict(zip(names, self._measured(names, fields), strict=True))
        return (near[name][spans[subject]].copy() for name, subject in pairs)

    def _measured(self, names: Sequence[Words], fields: Sequence[Field]) -> Matrix:
        groups = [field.spellings for field in fields]
        spellings = [words for group in groups for words in group]
        found, contained = containment(names, spellings, self._usage, swaps_theirs=False)
        letters, meant = letters_shared(names, spellings), self._vectors(spellings)
        near = np.empty((len(names), len(fields)))
        for rows in blocks(len(names), len(spellings)):
            alike = np.maximum(letters(rows), self._vectors(names[rows]) @ meant.T)
            near[rows] = by_group(np.maximum, ((found(rows) + contained(rows)) / 2 + alike) / 2, groups)
        places = {field: place for place, field in enumerate(fields)}
        for row, words in enumerate(names):
            near[row, [places[field] for field in self._usage.lexicon.fields_spelled(words) if field in places]] = 1
        return near

    def _vectors(self, names: Sequence[Words]) -> Matrix:
        return self._embedder.embed(list(map(" ".join, names))) if self._embedder else np.zeros((len(names), 1))


@lru_cache(maxsize=2)
def nearness_for(usage: Usage, embedder: Embedder | None) -> Nearness:
    return Nearness(usage, embedder)
