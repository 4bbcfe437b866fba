"""What the values say of each pair of a header and a column. Each partner's values speak for themselves."""

from collections.abc import Callable, Sequence

import numpy as np

from event_pipeline.matching.bags import Bags, bag_of
from event_pipeline.matching.embedding import Embedder, Matrix, unit
from event_pipeline.matching.matrices import Features, by_group
from event_pipeline.matching.sides import Side
from event_pipeline.matching.traits import QUANTILES, Traits, likeness_of_numbers

NAME_WORDS = frozenset({"name", "title", "label"})
HUGE = 1e30  # sums of such numbers still fit a float32
ENOUGH_TO_COUNT = 20  # a handful of values is always unique, and covers little of its range
MEASURES: dict[str, Callable[[Traits], float]] = {
    "number": lambda t: t.family == "number",
    "text": lambda t: t.family == "text",
    "datetime": lambda t: t.family == "datetime",
    "trust": lambda t: min(1.0, t.count / ENOUGH_TO_COUNT),
    "whole": lambda t: t.whole,
    "variety": lambda t: t.variety,
    "length": lambda t: np.log1p(t.length),
    "word_count": lambda t: np.log(1 + t.length * t.characters[4]),
    "digits": lambda t: t.characters[0],
    "filled": lambda t: t.filled,
}


class ValueFeatures:
    """Where either side has no values, all that compares them is 0."""

    def __init__(self, headers: Sequence[Side], columns: Sequence[Side], embedder: Embedder | None) -> None:
        self._groups = [side.deliveries for side in columns]
        mine, theirs = [side.traits for side in headers], [traits for group in self._groups for traits in group]
        self._here, self._there = _measured(mine), _measured(theirs)
        self._shapes = Bags((dict(t.shapes) for t in mine), (dict(t.shapes) for t in theirs))
        self._words = Bags((bag_of(t.words) for t in mine), (bag_of(t.words) for t in theirs))
        self._counts = np.array([len(group) for group in self._groups], dtype=np.float32)
        self._have_values = [np.array([side.traits.count > 0 for side in sides]) for sides in (headers, columns)]
        self._name_rows = [np.arange(len(sides)) == _row_namer(sides) for sides in (headers, columns)]
        self._meanings = _Meanings(headers, columns, theirs, embedder) if embedder else None

    def of(self, rows: slice) -> Features:
        groups, (here, there) = self._groups, self._have_values
        have_values = np.outer(here[rows], there).astype(np.float32)
        likenesses, gaps = self._compared(rows)
        features: Features = {name: have_values * by_group(np.maximum, m, groups) for name, m in likenesses.items()}
        for name, gap in gaps.items():
            features[f"mean_{name}"] = have_values * by_group(np.add, gap, groups) / self._counts
            if name != "word_count_gap":  # the models weigh only its mean
                features[name] = have_values * by_group(np.minimum, gap, groups)
        features["both_name_rows"] = 1.0 * np.outer(self._name_rows[0][rows], self._name_rows[1])
        features["have_values"] = have_values
        features["header_is_empty"] = np.outer(1.0 * ~here[rows], np.ones(len(there)))
        if self._meanings:
            features["meaning_with_values"] = self._meanings.with_names(rows)
            features["meaning_of_values"] = have_values * by_group(np.maximum, self._meanings.of_text(rows), groups)
        return features

    def likenesses(self) -> dict[str, float]:
        """Of the two tables as wholes."""
        return self._meanings.likenesses() if self._meanings else {}

    def _compared(self, rows: slice) -> tuple[Features, Features]:
        """The likenesses and the gaps."""
        here, there = {name: found[rows] for name, found in self._here.items()}, self._there

        def gap(measure: str) -> Matrix:
            return np.abs(np.subtract.outer(here[measure], there[measure]))

        def both(family: str) -> Matrix:
            return np.outer(here[family], there[family])

        numbers, text = both("number"), both("text")
        alike, sizes = np.zeros_like(numbers), np.zeros_like(numbers)
        # A header at a time, since there are ten quantiles for every pair.
        for row in np.flatnonzero(here["number"]):
            alike[row] = likeness_of_numbers(here["quantiles"][row], there["quantiles"])
            sizes[row] = np.abs(here["sizes"][row] - there["sizes"]).mean(axis=1)
        likenesses = {
            "both_numbers": numbers,
            "both_text": text,
            "both_dates": both("datetime"),
            "numbers_alike": numbers * alike,
            "shapes_shared": text * self._shapes.shared(rows),
            "value_words_shared": np.sqrt(self._words.overlap(rows)),
        }
        gaps = {
            "size_gap": numbers * np.log1p(2 * np.minimum(sizes, 5)),
            "fraction_gap": numbers * gap("whole"),
            "variety_gap": np.minimum.outer(here["trust"], there["trust"]) * gap("variety"),
            "length_gap": (1 - numbers) * np.minimum(gap("length"), 2),
            "word_count_gap": text * np.minimum(gap("word_count"), 1.5),
            "digits_gap": gap("digits"),
            "filled_gap": gap("filled"),
        }
        return likenesses, gaps


class _Meanings:
    """What the embedding model makes of the values."""

    def __init__(
        self, headers: Sequence[Side], columns: Sequence[Side], deliveries: Sequence[Traits], embedder: Embedder
    ) -> None:
        self._sides = headers, columns
        self._named = [embedder.embed(list(map(_with_values, sides))) for sides in self._sides]
        mine = [side.traits for side in headers]
        self._is_text = [np.array([t.family == "text" for t in side]) for side in (mine, deliveries)]
        texts = [[_examples(t) for t in side if t.family == "text"] for side in (mine, deliveries)]
        self._texts = list(map(embedder.embed, texts)) if all(texts) else []

    def with_names(self, rows: slice) -> Matrix:
        return self._named[0][rows] @ self._named[1].T

    def of_text(self, rows: slice) -> Matrix:
        """By header and delivery, where both are text."""
        here, there = self._is_text
        found = np.zeros((len(here[rows]), len(there)))
        if self._texts:
            among_texts = slice(here[: rows.start].sum(), here[: rows.stop].sum())
            found[np.ix_(here[rows], there)] = self._texts[0][among_texts] @ self._texts[1].T
        return found

    def likenesses(self) -> dict[str, float]:
        # Dates and coordinates look alike whatever the subject, so the text is also compared alone.
        wordy = ([side.traits.family in ("text", None) for side in sides] for sides in self._sides)
        texts = (found[kept] if any(kept) else found for found, kept in zip(self._named, wordy, strict=True))
        return {"all_alike": _likeness(*self._named), "text_alike": _likeness(*texts)}


def _likeness(mine: Matrix, theirs: Matrix) -> float:
    return float(unit(mine.mean(axis=0)) @ unit(theirs.mean(axis=0)))


def _with_values(side: Side) -> str:
    """Until a column has values, its description stands for them."""
    return f"{' '.join(side.naming.own)}: {_examples(side.traits) or side.naming.description}"


def _examples(traits: Traits) -> str:
    return ", ".join(value[:30] for value in traits.examples[: 6 if traits.family == "text" else 2])


def _row_namer(table: Sequence[Side]) -> int | None:
    """The column that says what each row is: the one called a name, or else the first of words that seldom repeat."""
    unique = [place for place, side in enumerate(table) if side.traits.names_things]
    named = [place for place in unique if NAME_WORDS.intersection(table[place].naming.own)]
    return None if len(named) > 1 else next(iter(named or unique), None)


def _measured(traits: Sequence[Traits]) -> Features:
    found: Features = {name: np.array(list(map(of, traits)), dtype=np.float32) for name, of in MEASURES.items()}
    # Sums over the quantiles are far quicker with each quantile's values side by side.
    quantiles = np.array([QUANTILES * 0 if t.quantiles is None else t.quantiles for t in traits])
    found["quantiles"] = np.clip(quantiles, -HUGE, HUGE).astype(np.float32, order="F")
    return found | {"sizes": np.arcsinh(found["quantiles"])}
