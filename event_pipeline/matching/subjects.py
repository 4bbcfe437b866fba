"""Finds the lexicon's subjects that two tables are about, and which of their fields each header and column is."""

from collections.abc import Collection, Sequence
from functools import cached_property
from math import log

import numpy as np

from event_pipeline.matching.embedding import Embedder, Matrix
from event_pipeline.matching.lexicon import VALUE_KINDS, Field, Lexicon
from event_pipeline.matching.matrices import Features, by_group
from event_pipeline.matching.name_features import Context
from event_pipeline.matching.names import Naming
from event_pipeline.matching.nearness import nearness_for
from event_pipeline.matching.sides import Side
from event_pipeline.matching.usage import Usage
from event_pipeline.matching.words import Words, plain_words

SUBJECTS, GENERAL_SUBJECTS = 6, 2  # how many are consulted
SHORTLIST = 24  # whose descriptions are compared with the table's
WORDS_WORTH = 0.5  # what a name's words are worth to a subject that has them, where its whole spelling is worth 1
FOCUS = 6  # how strongly the likeliest subject is preferred to the next
SHARPNESS, DESCRIBED_SHARPNESS = 8.0, 12.0  # and the nearest field
NO_FIELD, NO_FIELD_DESCRIBED = 0.55, 0.4  # the nearness at which a name is as likely to be none of a subject's fields
WRONG_KIND = 0.3  # the nearness that values of quite another kind cost
CLEARLY_NEAR = 0.8
SEEMS = 0.2  # a chance


class Subjects:
    def __init__(
        self, headers: Sequence[Side], columns: Sequence[Side], purpose: str, usage: Usage, embedder: Embedder | None
    ) -> None:
        self._headers, self._columns, self._usage, self._embedder = headers, columns, usage, embedder
        self._wordings = [side.naming.wordings for side in columns]
        lexicon = usage.lexicon
        self._of_file, self._of_table = (_relevance([s.naming for s in side], usage) for side in (headers, columns))
        relevance = _scaled(self._of_file) + _scaled(self._of_table)
        relevance += _like_purpose(relevance, purpose, lexicon, embedder)
        self._relevance = _scaled(relevance)
        ranked = [place for place in np.argsort(-relevance, kind="stable").tolist() if lexicon.subjects[place].fields]
        general = [place for place in ranked if lexicon.subjects[place].is_general]
        chosen = list(dict.fromkeys(ranked[:SUBJECTS] + general[:GENERAL_SUBJECTS]))
        self._chosen = [lexicon.subjects[place] for place in chosen]
        self.fields = [field for subject in self._chosen for field in subject.fields]
        say = self._relevance[chosen] ** FOCUS + 0.03
        self._say = say / say.sum()
        self._field_say = np.repeat(self._say, [len(subject.fields) for subject in self._chosen])
        names = [*(side.naming.own for side in headers), *(words for group in self._wordings for words in group)]
        near = nearness_for(usage, embedder).of(names, chosen)
        self._near_headers = near[: len(headers)] - self._misfit(headers)
        misfit = self._misfit(columns).repeat(list(map(len, self._wordings)), axis=0)
        self._near_wordings = near[len(headers) :] - misfit

    @property
    def agreement(self) -> float:
        """Whether the file and the table point to the same subjects, from 0 to 1."""
        mine, theirs = _scaled(self._of_file) ** 4, _scaled(self._of_table) ** 4
        return float(mine @ theirs / max(1e-9, float(np.linalg.norm(mine) * np.linalg.norm(theirs))))

    def features(self, rows: slice) -> Features:
        header_is, column_is = self._header_is[rows], self._column_is
        weighed = header_is * self._field_say
        by_name = by_group(np.maximum, weighed @ self._wording_is.T, self._wordings)
        same, both_known = weighed @ column_is.T, (self._placed(header_is) * self._say) @ self._placed(column_is).T
        kinds = (column_is * self._field_say) @ self._kinds
        return self._as_listed(rows) | {
            "known_as_one_field": np.sqrt(same),
            "known_as_siblings": both_known - same,
            "like_one_name": np.sqrt(by_name),
            "described_as_one_field": np.sqrt(weighed @ self._description_is.T),
            "defined_alike": weighed @ self._defined_as.T,
            "kind_unexpected": (1 - _kinds_shown(self._headers[rows])) @ kinds.T,
            "is_code": np.broadcast_to(kinds[:, VALUE_KINDS.index("code")], same.shape),
            "is_measure": np.broadcast_to(kinds[:, VALUE_KINDS.index("number")], same.shape),
            "header_known": np.broadcast_to(weighed.sum(axis=1, keepdims=True), same.shape),
            "column_known": np.broadcast_to(column_is @ self._field_say, same.shape),
        }

    def context(self, purpose: Words) -> Context:
        """A subject that only one pair points to cannot vouch for that pair."""
        first = slice(len(self._chosen[0].fields))
        pointing = max(
            np.sum(near[:, first].max(axis=1) > CLEARLY_NEAR) for near in (self._near_headers, self._near_columns)
        )
        if pointing < 2:
            return Context(purpose, [()] * len(self._headers), [()] * len(self._columns))
        of_headers, of_columns = map(self._usual_words, (self._header_is, self._column_is))
        return Context(purpose + plain_words(self._chosen[0].name), of_headers, of_columns)

    def field_of_both(self, row: int, column: int) -> tuple[str, Field] | None:
        """The field that both seem to be, after its subject's name."""
        both = self._header_is[row] * self._column_is[column]
        field = self.fields[place := int(np.argmax(both * self._field_say))]
        return (self._usage.lexicon.subjects[field.subject].name, field) if both[place] > 2 * SEEMS else None

    def _usual_words(self, chances: Matrix) -> list[Words]:
        """For each name, the words in the spellings of the fields that it seems to be."""
        likely = (np.flatnonzero(row) for row in chances * self._field_say > SEEMS * self._say.max())
        spelled = ((word for at in found for words in self.fields[at].spellings for word in words) for found in likely)
        return [tuple(dict.fromkeys(words)) for words in spelled]

    @cached_property
    def _header_is(self) -> Matrix:
        return self._chances(self._near_headers)

    @cached_property
    def _column_is(self) -> Matrix:
        """By its names and its description together."""
        near = (self._near_columns + self._near_descriptions + NO_FIELD - NO_FIELD_DESCRIBED) / 2
        return self._chances(near, 2 * SHARPNESS)

    @cached_property
    def _wording_is(self) -> Matrix:
        return self._chances(self._near_wordings)

    @cached_property
    def _description_is(self) -> Matrix:
        return self._chances(self._near_descriptions, DESCRIBED_SHARPNESS, NO_FIELD_DESCRIBED)

    @cached_property
    def _defined_as(self) -> Matrix:
        return np.maximum(0, self._near_descriptions) * [[bool(side.naming.described)] for side in self._columns]

    @cached_property
    def _kinds(self) -> Matrix:
        return np.array([[float(field.kind == kind) for kind in VALUE_KINDS] for field in self.fields])

    @cached_property
    def _near_columns(self) -> Matrix:
        """One vague name must not blur what the others agree on, so the nearest counts only for half."""
        near, groups = self._near_wordings.T, self._wordings
        mean = by_group(np.add, near, groups) / [len(group) for group in groups]
        return ((by_group(np.maximum, near, groups) + mean) / 2).T

    @cached_property
    def _near_descriptions(self) -> Matrix:
        """A column with no description is as near as its names are."""
        near = self._near_columns - (NO_FIELD - NO_FIELD_DESCRIBED)
        described = [place for place, side in enumerate(self._columns) if side.naming.described]
        if described and self._embedder:
            namings = [self._columns[place].naming for place in described]
            mine = self._embedder.embed([f"{' '.join(each.own)}: {each.description}" for each in namings])
            theirs = self._embedder.embed([f"{field.name}: {field.description.lower()}" for field in self.fields])
            near[described] = mine @ theirs.T - self._misfit(self._columns)[described]
        return near

    def _misfit(self, sides: Sequence[Side]) -> Matrix:
        return WRONG_KIND * (1 - _kinds_shown(sides) @ self._kinds.T)

    def _chances(self, near: Matrix, sharpness: float = SHARPNESS, no_field: float = NO_FIELD) -> Matrix:
        """That a name is each field, if the table is about that field's subject."""
        odds = np.exp(sharpness * (near - no_field))
        return odds / np.repeat(1 + self._placed(odds), [len(subject.fields) for subject in self._chosen], axis=1)

    def _placed(self, by_field: Matrix) -> Matrix:
        return by_group(np.add, by_field, [subject.fields for subject in self._chosen])

    @cached_property
    def _listed_columns(self) -> dict[int, dict[int, set[Field]]]:
        """By subject and column, the fields that are spelled as one of its names."""
        found: dict[int, dict[int, set[Field]]] = {}
        for column, wordings in enumerate(self._wordings):
            for field in (field for words in wordings for field in self._usage.lexicon.fields_spelled(words)):
                found.setdefault(field.subject, {}).setdefault(column, set()).add(field)
        return found

    def _as_listed(self, rows: slice) -> Features:
        """How often the whole lexicon spells one field in both ways, and how often two fields of one subject."""
        lexicon, by_subject = self._usage.lexicon, self._listed_columns
        same, apart, told_apart = np.zeros((3, len(self._headers[rows]), len(self._columns)))
        for row, side in enumerate(self._headers[rows]):
            mine = lexicon.fields_spelled(side.naming.own)
            for field in mine:
                say = 0.2 + (1 if field.is_users else self._relevance[field.subject] ** 2)
                could_be = side.traits.could_be(field.kind) > 0.5
                for column, fields in by_subject.get(field.subject, {}).items():
                    (same if field in fields else apart)[row, column] += say / len(fields)
                    if could_be and fields.isdisjoint(mine):
                        told_apart[row, column] = max(told_apart[row, column], self._relevance[field.subject])
        return {
            "listed_as_one": same / (same + apart + 0.5),
            "listed_apart": apart / (same + apart + 0.5),
            "told_apart": told_apart,  # how likely a subject is in which they are only ever two fields
        }


def _kinds_shown(sides: Sequence[Side]) -> Matrix:
    return np.array([[side.traits.could_be(kind) for kind in VALUE_KINDS] for side in sides])


def _relevance(namings: Sequence[Naming], usage: Usage) -> Matrix:
    """For each subject, how many of these names it has. One that few subjects have counts for more."""
    lexicon = usage.lexicon
    total = np.zeros(len(lexicon.subjects))
    for naming in namings:
        best = np.zeros(len(total))
        for words in naming.wordings:
            by_words = sum(_telling(usage.subjects_with(word), total) for word in words)
            whole = _telling({field.subject for field in lexicon.fields_spelled(words)}, total)
            best = np.maximum(best, np.maximum(whole, WORDS_WORTH * by_words / len(words) ** 0.5))
        total += best
    return total


def _telling(subjects: Collection[int], like: Matrix) -> Matrix:
    worth = np.zeros(len(like))
    worth[list(subjects)] = log((1 + len(like)) / (1 + len(subjects)))
    return worth


def _like_purpose(relevance: Matrix, purpose: str, lexicon: Lexicon, embedder: Embedder | None) -> Matrix:
    likeness = np.zeros(len(relevance))
    if purpose and embedder:
        places = np.argsort(-relevance, kind="stable")[:SHORTLIST]
        texts = [f"{lexicon.subjects[place].name}: {lexicon.subjects[place].description}" for place in places]
        likeness[places] = np.maximum(0, embedder.embed(texts) @ embedder.embed([purpose])[0])
    return 2 * likeness


def _scaled(relevance: Matrix) -> Matrix:
    return relevance / max(1e-9, relevance.max())
