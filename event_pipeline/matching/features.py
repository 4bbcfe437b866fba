"""Measures how alike each header and each column are. Every feature is a matrix of headers by columns."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from event_pipeline.matching.columns import SourceColumn, TargetColumn
from event_pipeline.matching.embedding import Embedder, Matrix, unit
from event_pipeline.matching.lexicon import lexicon
from event_pipeline.matching.names import NAME_WORDS, Naming, is_code, is_form_of, name_of, opposed_words
from event_pipeline.matching.traits import QUANTILES, Traits, likeness_of_numbers, traits_of
from event_pipeline.matching.words import Words, vocabulary

Features = dict[str, Matrix]

MAX_EMBEDDED = 6  # wordings of one column


@dataclass(frozen=True)
class Side:
    """A header or a column, ready to be compared."""

    naming: Naming
    traits: Traits


def sides_of(sources: Sequence[SourceColumn], targets: Sequence[TargetColumn]) -> tuple[list[Side], list[Side]]:
    known = vocabulary([*(s.header for s in sources), *(name for t in targets for name in (t.name, *t.aliases))])
    return (
        [Side(name_of(s.header, known), traits_of(s.sketch)) for s in sources],
        [Side(name_of(t.name, known, t.aliases, t.description), traits_of(t.sketch)) for t in targets],
    )


def measure(sources: Sequence[Side], targets: Sequence[Side], embedder: Embedder | None) -> Features:
    features = _name_features([side.naming for side in sources], [side.naming for side in targets], embedder)
    features |= _value_features([side.traits for side in sources], [side.traits for side in targets])
    namers = row_namer(sources), row_namer(targets)
    features["both_name_rows"] = 1.0 * np.outer([s is namers[0] for s in sources], [t is namers[1] for t in targets])
    if embedder:
        mine = embedder.embed([_with_values(side) for side in sources])
        texts = [[_with_values(side, words) for words in _meanings(side.naming)] for side in targets]
        features["meaning_with_values"] = _nearest(mine, texts, embedder)
    return features


def row_namer(table: Sequence[Side]) -> Side | None:
    """The column that says what each row is: the one called a name, or else the first of words that seldom repeat."""
    unique = [side for side in table if side.traits.names_things]
    named = [side for side in unique if NAME_WORDS.intersection(side.naming.wordings[0])]
    return None if len(named) > 1 else next(iter(named or unique), None)


def subject_likeness(sources: Sequence[Side], targets: Sequence[Side], embedder: Embedder) -> float:
    """How near the two tables' subjects are: the cosine of their mean header-and-values vectors."""
    mine, theirs = (embedder.embed([_with_values(side) for side in sides]) for sides in (sources, targets))
    return float(unit(mine.mean(axis=0)) @ unit(theirs.mean(axis=0)))


def _meanings(naming: Naming) -> list[Words]:
    return [words for words in (*naming.wordings[:MAX_EMBEDDED], naming.described) if words]


def _nearest(vectors: Matrix, texts: Sequence[Sequence[str]], embedder: Embedder) -> Matrix:
    """Each vector's cosine with the nearest text of each group."""
    cosines = vectors @ embedder.embed([text for group in texts for text in group]).T
    return np.maximum.reduceat(cosines, np.cumsum([0, *map(len, texts[:-1])]), axis=1)


def _with_values(side: Side, words: Words = ()) -> str:
    shown = side.traits.examples[: 6 if side.traits.family == "text" else 2]
    return f"{' '.join(words or side.naming.wordings[0])}: {', '.join(value[:30] for value in shown)}"


def _name_features(sources: Sequence[Naming], targets: Sequence[Naming], embedder: Embedder | None) -> Features:
    mine = [naming.wordings[0] for naming in sources]
    theirs = [words for naming in targets for words in naming.wordings]
    starts = np.cumsum([0, *(len(naming.wordings) for naming in targets[:-1])])

    def best_wording(matrix: Matrix) -> Matrix:
        return np.maximum.reduceat(matrix, starts, axis=1)

    forward, backward = _coverage(mine, theirs), _coverage(theirs, mine).T
    described = _coverage(mine, [naming.described + naming.wordings[0] for naming in targets])
    features = {
        "words_shared": best_wording(np.minimum(forward, backward)),
        "words_contained": np.maximum(best_wording(np.maximum(forward, backward)), described),
        "letters_shared": best_wording(_overlap(list(map(_trigrams, mine)), list(map(_trigrams, theirs)))),
        "opposed": _opposed(mine, [naming.wordings[0] for naming in targets]),
    }
    if embedder:
        vectors = embedder.embed([" ".join(words) for words in mine])
        texts = [[" ".join(words) for words in _meanings(naming)] for naming in targets]
        features["meaning"] = _nearest(vectors, texts, embedder)
    return features


def _coverage(mine: Sequence[Words], theirs: Sequence[Words]) -> Matrix:
    """How much of each of my names is found in each of theirs."""
    holders: dict[str, list[int]] = defaultdict(list)
    for position, words in enumerate(theirs):
        for word in words:
            holders[word].append(position)
    by_edge: dict[str, list[str]] = defaultdict(list)  # a form of a word starts or ends as it does
    for word in holders:
        by_edge[word[:1]].append(word)
        by_edge[word[-4:]].append(word)
    initials = np.array(["".join(word[:1] for word in words) if len(words) > 1 else "" for words in theirs])
    found: dict[str, Matrix] = {}
    for word in {word for words in mine for word in words}:
        found[word] = row = np.where(initials == word, 0.7, 0.0)
        likeness = {other: 0.6 for group in lexicon().near if word in group for other in group if other in holders}
        likeness |= {other: 0.7 for other in by_edge[word[:1]] + by_edge[word[-4:]] if is_form_of(word, other)}
        for other, score in (likeness | {word: 1.0}).items():
            places = holders.get(other, [])
            row[places] = np.maximum(row[places], score)
    return np.array([np.mean([found[word] for word in words], axis=0) for words in mine])


def _opposed(mine: Sequence[Words], theirs: Sequence[Words]) -> Matrix:
    """1 for opposed words, and for names that each have a code or a number that the other lacks."""
    codes = [[dict.fromkeys(filter(is_code, words), 1.0) for words in names] for names in (mine, theirs)]
    sizes = [np.array([len(found) for found in side]) for side in codes]
    opposed = (_shared(codes[0], codes[1]) < np.minimum.outer(*sizes)).astype(float)
    sided = [(column, words) for column, words in enumerate(theirs) if lexicon().sides.keys() & words]
    for row, words in enumerate(mine):
        if lexicon().sides.keys() & words:
            opposed[row, [column for column, other in sided if opposed_words(words, other)]] = 1
    return opposed


def _value_features(sources: Sequence[Traits], targets: Sequence[Traits]) -> Features:
    def pairs(trait: Callable[[Traits], object]) -> tuple[Matrix, Matrix]:
        return np.array([trait(t) for t in sources])[:, None], np.array([trait(t) for t in targets])[None, :]

    def gap(trait: Callable[[Traits], object]) -> Matrix:
        mine, theirs = pairs(trait)
        return np.abs(mine - theirs)

    def both(family: str) -> Matrix:
        return np.multiply(*pairs(lambda t: float(t.family == family)))

    numbers, text = both("number"), both("text")
    # A handful of values is always unique, and covers little of its range.
    trust = np.minimum(*pairs(lambda t: min(1.0, t.count / 30)))
    sizes = gap(lambda t: np.arcsinh(_quantiles(t))).mean(axis=2)
    shapes, distinct = (
        [[measure(t) for t in side] for side in (sources, targets)]
        for measure in (
            lambda t: dict(t.shapes),
            lambda t: dict.fromkeys(t.distinct if t.family == "text" else (), 1.0),
        )
    )
    return {
        "same_family": np.equal(*pairs(lambda t: t.family or "")).astype(float),
        "both_numbers": numbers,
        "size_gap": numbers * np.log1p(2 * np.minimum(sizes, 5)),
        "numbers_alike": numbers * likeness_of_numbers(*pairs(_quantiles)),
        "fraction_gap": numbers * gap(lambda t: t.whole),
        "uniqueness_gap": trust * gap(lambda t: t.uniqueness),
        "length_gap": text * np.minimum(gap(lambda t: np.log1p(t.length)), 2),
        "character_gap": (1 - numbers) * gap(lambda t: t.characters).sum(axis=2) / 2,
        "shapes_shared": text * _shared(shapes[0], shapes[1]),
        "values_shared": np.sqrt(_overlap(distinct[0], distinct[1])),
    }


def _quantiles(traits: Traits) -> Matrix:
    return QUANTILES * 0 if traits.quantiles is None else traits.quantiles


def _trigrams(words: Words) -> dict[str, float]:
    return {f" {word} "[at : at + 3]: 1.0 for word in words for at in range(len(word))}


def _overlap(mine: Sequence[Mapping[str, float]], theirs: Sequence[Mapping[str, float]]) -> Matrix:
    sizes = np.add.outer([len(bag) for bag in mine], [len(bag) for bag in theirs])
    return 2 * _shared(mine, theirs) / np.maximum(sizes, 1)


def _shared(mine: Sequence[Mapping[str, float]], theirs: Sequence[Mapping[str, float]]) -> Matrix:
    """For each pair of bags, the sum over their common keys of the smaller weight."""
    shared = np.zeros((len(mine), len(theirs)))
    rows, columns = _by_key(mine), _by_key(theirs)
    for key, row in rows.items():
        if column := columns.get(key):
            shared[np.ix_(list(row), list(column))] += np.minimum.outer(list(row.values()), list(column.values()))
    return shared


def _by_key(bags: Iterable[Mapping[str, float]]) -> dict[Hashable, dict[int, float]]:
    holders: dict[Hashable, dict[int, float]] = defaultdict(dict)
    for position, bag in enumerate(bags):
        for key, weight in bag.items():
            holders[key][position] = weight
    return holders
