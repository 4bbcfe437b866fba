"""What the values say of each pair of a header and a column. Each partner's values speak for themselves."""

from collections.abc import Callable, Sequence

import numpy as np

from event_pipeline.matching.embedding import Embedder, Matrix
from event_pipeline.matching.matrices import Features, by_group, overlap, shared
from event_pipeline.matching.sides import Side
from event_pipeline.matching.traits import QUANTILES, Traits, likeness_of_numbers

NAME_WORDS = frozenset({"name", "title", "label"})
HUGE = 1e30  # sums of such numbers still fit a float32
ENOUGH_TO_COUNT = 20  # a handful of values is always unique, and covers little of its range


def value_features(headers: Sequence[Side], columns: Sequence[Side], embedder: Embedder | None) -> Features:
    """Where either side has no values, all that compares them is 0."""
    groups = [side.deliveries for side in columns]
    mine, theirs = [side.traits for side in headers], [traits for group in groups for traits in group]
    have_values = np.outer([t.count > 0 for t in mine], [side.traits.count > 0 for side in columns]).astype(np.float32)
    likenesses, gaps = _compared(mine, theirs)
    features: Features = {name: have_values * by_group(np.maximum, found, groups) for name, found in likenesses.items()}
    features |= {name: have_values * by_group(np.minimum, found, groups) for name, found in gaps.items()}
    counts = np.array([len(group) for group in groups], dtype=np.float32)
    features |= {f"mean_{name}": have_values * by_group(np.add, gaps[name], groups) / counts for name in gaps}
    namers = _row_namer(headers), _row_namer(columns)
    features["both_name_rows"] = 1.0 * np.outer([h is namers[0] for h in headers], [c is namers[1] for c in columns])
    features["have_values"] = have_values
    features["header_is_empty"] = np.outer([1.0 * (not t.count) for t in mine], np.ones(len(columns)))
    if embedder:
        shown, held = (embedder.embed(list(map(with_values, sides))) for sides in (headers, columns))
        features["meaning_with_values"] = shown @ held.T
        here, there = ([_examples(t) if t.family == "text" else "" for t in side] for side in (mine, theirs))
        values = embedder.embed(here) @ embedder.embed(there).T
        features["meaning_of_values"] = have_values * by_group(np.maximum, values * likenesses["both_text"], groups)
    return features


def with_values(side: Side) -> str:
    """Until a column has values, its description stands for them."""
    return f"{' '.join(side.naming.own)}: {_examples(side.traits) or side.naming.description}"


def _examples(traits: Traits) -> str:
    return ", ".join(value[:30] for value in traits.examples[: 6 if traits.family == "text" else 2])


def _row_namer(table: Sequence[Side]) -> Side | None:
    """The column that says what each row is: the one called a name, or else the first of words that seldom repeat."""
    unique = [side for side in table if side.traits.names_things]
    named = [side for side in unique if NAME_WORDS.intersection(side.naming.own)]
    return None if len(named) > 1 else next(iter(named or unique), None)


def _compared(mine: Sequence[Traits], theirs: Sequence[Traits]) -> tuple[Features, Features]:
    """The likenesses and the gaps."""

    def pairs(trait: Callable[[Traits], object]) -> tuple[Matrix, Matrix]:
        here, there = (np.array([trait(t) for t in side], dtype=np.float32) for side in (mine, theirs))
        return here[:, None], there[None, :]

    def gap(trait: Callable[[Traits], object]) -> Matrix:
        return np.abs(np.subtract(*pairs(trait)))

    def both(family: str) -> Matrix:
        return np.multiply(*pairs(lambda t: float(t.family == family)))

    def bags(bag: Callable[[Traits], dict[str, float]]) -> tuple[list[dict[str, float]], list[dict[str, float]]]:
        return list(map(bag, mine)), list(map(bag, theirs))

    numbers, text = both("number"), both("text")
    trust = np.minimum(*pairs(lambda t: min(1.0, t.count / ENOUGH_TO_COUNT)))
    # A header at a time, since there are ten quantiles for every pair.
    here, [there] = pairs(_quantiles)
    sizes = np.array([np.abs(np.arcsinh(row) - np.arcsinh(there)).mean(axis=1) for row in here])
    likenesses = {
        "both_numbers": numbers,
        "both_text": text,
        "both_dates": both("datetime"),
        "numbers_alike": numbers * np.array([likeness_of_numbers(row, there) for row in here]),
        "shapes_shared": text * shared(*bags(lambda t: dict(t.shapes))),
        "value_words_shared": np.sqrt(overlap(*bags(lambda t: dict.fromkeys(t.words, 1)))),
    }
    gaps = {
        "size_gap": numbers * np.log1p(2 * np.minimum(sizes, 5)),
        "fraction_gap": numbers * gap(lambda t: t.whole),
        "variety_gap": trust * gap(lambda t: t.variety),
        "length_gap": (1 - numbers) * np.minimum(gap(lambda t: np.log1p(t.length)), 2),
        "word_count_gap": text * np.minimum(gap(lambda t: np.log(1 + t.length * t.characters[4])), 1.5),
        "digits_gap": gap(lambda t: t.characters[0]),
        "filled_gap": gap(lambda t: t.filled),
    }
    return likenesses, gaps


def _quantiles(traits: Traits) -> Matrix:
    return QUANTILES * 0 if traits.quantiles is None else np.clip(traits.quantiles, -HUGE, HUGE)
