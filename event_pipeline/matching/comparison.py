"""One file's headers set against one table's columns, and all that can be measured of each pair."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from event_pipeline.matching.columns import SourceColumn, TargetColumn
from event_pipeline.matching.embedding import Embedder
from event_pipeline.matching.matrices import Features, blocks
from event_pipeline.matching.name_features import NameFeatures
from event_pipeline.matching.sides import Side
from event_pipeline.matching.subjects import Subjects
from event_pipeline.matching.table_features import TableFeatures
from event_pipeline.matching.usage import Usage
from event_pipeline.matching.value_features import ValueFeatures
from event_pipeline.matching.words import first_sentence, plain_words


class Comparison:
    def __init__(
        self,
        sources: Sequence[SourceColumn],
        targets: Sequence[TargetColumn],
        sides: tuple[Sequence[Side], Sequence[Side]],
        purpose: str,
        usage: Usage,
        embedder: Embedder | None,
    ) -> None:
        self.sources, self.targets, (self.headers, self.columns) = sources, targets, sides
        self.subjects = Subjects(self.headers, self.columns, purpose, usage, embedder)
        mine, theirs = ([side.naming for side in each] for each in sides)
        self._names = NameFeatures(mine, theirs, self.subjects.context(plain_words(first_sentence(purpose))), usage)
        self._values = ValueFeatures(self.headers, self.columns, embedder)
        self._table = TableFeatures(sources, targets, self.headers, self.columns)
        width = sum(max(len(side.naming.wordings), len(side.deliveries)) for side in self.columns)
        self.blocks = list(blocks(len(sources), width))
        self._latest: tuple[slice, Features] | None = None

    def features(self, rows: slice) -> Features:
        """Each is a matrix of these headers by all the columns. Only the latest are kept."""
        if self._latest is None or self._latest[0] != rows:
            self._latest = None
            self._latest = rows, self._measured(rows)
        return self._latest[1]

    def features_at(self, rows: Sequence[int], columns: Sequence[int]) -> Features:
        """Of these pairs alone, in their order."""
        places, found = np.array([rows, columns], dtype=int), Features()
        for block in reversed(self.blocks):
            if (inside := (block.start <= places[0]) & (places[0] < block.stop)).any() or not found:
                here = places[0][inside] - block.start, places[1][inside]
                for name, matrix in self.features(block).items():
                    found.setdefault(name, np.empty(len(rows), matrix.dtype))[inside] = matrix[here]
        return found

    @cached_property
    def likenesses(self) -> dict[str, float]:
        """Of the two tables as wholes."""
        return {"same_subjects": self.subjects.agreement} | self._values.likenesses()

    def _measured(self, rows: slice) -> Features:
        with_neighbours = slice(max(0, rows.start - 1), min(len(self.headers), rows.stop + 1))
        features = Features()
        for part in (self._names.of, self._values.of, self._table.of, self.subjects.features):
            features |= _compact(part(with_neighbours))
        # Partners who rename their columns often keep their order.
        alike = np.pad(np.maximum(features["words_shared"], features["known_as_one_field"]), 1)
        features["neighbours_alike"] = (alike[:-2, :-2] + alike[2:, 2:]) / 2
        # Two partners' identifiers may be of any size, but their measures may not.
        features["measure_gap"] = features["size_gap"] * (1 - features["is_code"])
        wanted = slice(rows.start - with_neighbours.start, rows.stop - with_neighbours.start)
        return {name: matrix[wanted] for name, matrix in features.items()}


def _compact(features: Features) -> Features:
    """A matrix that only repeats one row or column takes no room as it is."""
    return {
        name: found if 0 in found.strides else found.astype(np.float32, copy=False) for name, found in features.items()
    }
