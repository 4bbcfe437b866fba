"""One file's headers set against one table's columns, and all that can be measured of each pair."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from event_pipeline.matching.columns import SourceColumn, TargetColumn
from event_pipeline.matching.embedding import Embedder, unit
from event_pipeline.matching.matrices import Features
from event_pipeline.matching.name_features import name_features
from event_pipeline.matching.sides import Side
from event_pipeline.matching.subjects import Subjects
from event_pipeline.matching.table_features import table_features
from event_pipeline.matching.usage import Usage
from event_pipeline.matching.value_features import value_features, with_values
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
        self._purpose, self._usage, self._embedder = purpose, usage, embedder
        self.subjects = Subjects(self.headers, self.columns, purpose, usage, embedder)

    @cached_property
    def features(self) -> Features:
        """Each is a matrix of headers by columns."""
        mine, theirs = ([side.naming for side in sides] for sides in (self.headers, self.columns))
        context = self.subjects.context(plain_words(first_sentence(self._purpose)))
        features = _compact(name_features(mine, theirs, context, self._usage))
        features |= _compact(value_features(self.headers, self.columns, self._embedder))
        features |= _compact(table_features(self.sources, self.targets, self.headers, self.columns))
        features |= _compact(self.subjects.features())
        # Partners who rename their columns often keep their order.
        alike = np.pad(np.maximum(features["words_shared"], features["known_as_one_field"]), 1)
        features["neighbours_alike"] = (alike[:-2, :-2] + alike[2:, 2:]) / 2
        # Two partners' identifiers may be of any size, but their measures may not.
        features["measure_gap"] = features["size_gap"] * (1 - features["is_code"])
        return features

    @cached_property
    def likenesses(self) -> dict[str, float]:
        """Of the two tables as wholes."""
        found = {"same_subjects": self.subjects.agreement}
        if self._embedder:
            # Dates and coordinates look alike whatever the subject, so the text is also compared alone.
            mine, theirs = (
                [side for side in sides if side.traits.family in ("text", None)] or sides
                for sides in (self.headers, self.columns)
            )
            found["all_alike"] = _likeness(self.headers, self.columns, self._embedder)
            found["text_alike"] = _likeness(mine, theirs, self._embedder)
        return found


def _compact(features: Features) -> Features:
    """A wide table has millions of pairs. A matrix that only repeats one row or column takes no room as it is."""
    return {
        name: found if 0 in found.strides else found.astype(np.float32, copy=False) for name, found in features.items()
    }


def _likeness(headers: Sequence[Side], columns: Sequence[Side], embedder: Embedder) -> float:
    mine, theirs = (embedder.embed(list(map(with_values, sides))) for sides in (headers, columns))
    return float(unit(mine.mean(axis=0)) @ unit(theirs.mean(axis=0)))
