"""Decides what is sure: which pairs need no reviewer, and which columns the file lacks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from event_pipeline.matching.belonging import Belonging, belonging
from event_pipeline.matching.columns import ColumnMatch, Match, SourceColumn, TargetColumn
from event_pipeline.matching.evidence import (
    about_names,
    about_values,
    against_intent,
    difference,
    lesser_difference,
    why_unmatched,
)
from event_pipeline.matching.judgement import Judgement, Suggested
from event_pipeline.matching.recognition import HARDLY_FITS, Claim, Pair, Recognised
from event_pipeline.matching.scorer import Choice, Weights
from event_pipeline.matching.sides import Side

# The models are fitted on cases made harder than real ones, so on unseen subjects over 99% of such pairs are right.
SURE_FROM = 0.94
SURE_WITHOUT_VALUES = 0.99  # while the column has none
CLEAR_MARGIN = 2.0  # in log odds, over the next column for the header and the next header for the column
CLAIM_MARGIN = 1.0  # the same, for a header that is one of the column's other names
DECISIVE = 3.0  # and over an equal claim
ABSENT_BELOW = 0.03


@dataclass(frozen=True)
class Verdict:
    is_sure: bool
    confidence: float
    evidence: tuple[str, ...]


class Verdicts:
    """Without a judgement, every header is settled or has a clear claim."""

    def __init__(
        self,
        sources: Sequence[SourceColumn],
        targets: Sequence[TargetColumn],
        sides: tuple[Sequence[Side], Sequence[Side]],
        recognised: Recognised,
        weights: Weights,
        judgement: Judgement | None = None,
        sure_without_values: float = SURE_WITHOUT_VALUES,
    ) -> None:
        self._sources, self._targets, (self._headers, self._columns) = sources, targets, sides
        self._recognised, self._weights, self._judgement = recognised, weights, judgement
        self._sure_without_values = sure_without_values
        own_names = sorted((pair for pair, claim in recognised.claims.items() if claim.is_own_name), reverse=True)
        self._first_namesakes = [{pair[axis]: pair for pair in own_names} for axis in (0, 1)]
        self.pairs = self._pairs()

    @property
    def confidences(self) -> dict[Pair, float]:
        return {pair: verdict.confidence for pair, verdict in self.pairs.items()}

    def match(self, belongs_share: float) -> Match:
        headers = [source.header for source in self._sources]
        matches = [
            ColumnMatch(source=header, decision="new", target=None, confidence=0, evidence=(why,))
            for header, why in zip(headers, why_unmatched(headers, self._targets), strict=True)
        ]
        for (row, column), verdict in self.pairs.items():
            matches[row] = ColumnMatch(
                source=self._sources[row].header,
                decision="map" if verdict.is_sure else "ask",
                target=self._targets[column].name,
                confidence=verdict.confidence,
                evidence=verdict.evidence,
            )
        fewer = max(1, min(len(self._sources), len(self._targets)))
        named = [pair for pair, verdict in self.pairs.items() if verdict.is_sure or pair in self._recognised.claims]
        found = belonging(self.confidences, named, self._targets, round(belongs_share * fewer, 6), self._judgement)
        looks_only = "Some columns look alike, but the file seems to be about something else."
        return Match(
            columns=tuple(matches),
            related=found is Belonging.BELONGS,
            share=len(self.pairs) / fewer,
            coverage=len(self.pairs) / max(1, len(self._targets)),
            absent=self._absent(),
            notes=(looks_only,) if found is Belonging.ONLY_LOOKS_ALIKE else (),
        )

    def _pairs(self) -> dict[Pair, Verdict]:
        recognised, judgement = self._recognised, self._judgement
        approved = Verdict(True, 1, ("This partner's header was approved for this column before.",))
        pairs = dict.fromkeys(recognised.settled, approved)
        for pair in judgement.pinned if judgement else ():
            pairs[pair] = self._claimed(pair, recognised.claims[pair])
        for suggested in judgement.suggestions if judgement else ():
            pairs[suggested.choice.row, suggested.choice.column] = self._suggested(suggested)
        rows, columns = {row for row, _ in pairs}, {column for _, column in pairs}
        for (row, column), claim in recognised.claims.items():
            if row not in rows and column not in columns:
                pairs[row, column] = self._claimed((row, column), claim)
                rows.add(row)
                columns.add(column)
        return pairs

    def _claimed(self, pair: Pair, claim: Claim, rival: str = "") -> Verdict:
        if claim.is_own_name:
            name = "The header is the column's name."
        elif claim.name in self._targets[pair[1]].also_called:
            name = f'The intent also calls it "{claim.name}".'
        else:
            name = f'"{claim.name}" has filled this column before.'
        if self._judgement:
            scores = self._judgement.scores
            close = (each for each in claim.rivals if scores[pair] - scores[each] < DECISIVE)
            claim = replace(claim, rivals=tuple(close))
        doubt = self._about_claim(pair, claim) or rival
        is_sure = claim.is_clear and not rival
        confidence = self._weights.claim if is_sure else self._weights.claim_in_doubt
        return Verdict(is_sure, confidence, (name, *self._about_values(pair), *[doubt] * bool(doubt)))

    def _about_claim(self, pair: Pair, claim: Claim) -> str:
        for row, column in claim.rivals:
            if row == pair[0]:
                return f"It is also a name of {self._targets[column].name}."
            return f'"{self._sources[row].header}" is also a name of this column.'
        return "A reviewer has decided otherwise for another partner." if claim.is_disputed else ""

    def _suggested(self, suggested: Suggested) -> Verdict:
        assert self._judgement
        choice, comparison = suggested.choice, self._judgement.comparison
        pair = choice.row, choice.column
        header, column = self._headers[choice.row], self._columns[choice.column]
        is_likely = suggested.confidence >= (SURE_FROM if column.traits.count else self._sure_without_values)
        if claim := self._recognised.claims.get(pair):
            # A column's own name is chosen here only after another header has fitted better.
            return self._claimed(pair, claim, _rival(choice, math.inf if claim.is_own_name else CLAIM_MARGIN))
        names = about_names(header, column, comparison.subjects.field_of_both(*pair))
        rival = self._namesake(pair) or _rival(choice, CLEAR_MARGIN)
        objection = against_intent(header, column, self._targets[choice.column])
        doubts = list(filter(None, (rival, objection, lesser_difference(header, column))))
        names_agree = pair in self._judgement.words_agree
        values_agree = header.traits.count > 0 and not self._misfit(pair) and not difference(header, column)
        is_sure = is_likely and names_agree and values_agree and not doubts
        if is_likely and not names_agree:
            doubts.append("The names are not known to mean the same.")
        return Verdict(is_sure, min(0.99, round(suggested.confidence, 2)), (names, *self._about_values(pair), *doubts))

    def _namesake(self, pair: Pair) -> str:
        found = [first[place] for first, place in zip(self._first_namesakes, pair, strict=True) if place in first]
        if not found:
            return ""
        row, column = min(found)
        return f'"{self._sources[row].header}" has the name of {self._targets[column].name}, but fits it less.'

    def _misfit(self, pair: Pair) -> float:
        return self._sources[pair[0]].misfits.get(self._targets[pair[1]].name, 0)

    def _about_values(self, pair: Pair) -> list[str]:
        unfit = f"{'Most' if self._misfit(pair) > HARDLY_FITS else 'Some'} of these values do not fit the column."
        return [about_values(self._headers[pair[0]], self._columns[pair[1]]), *[unfit] * bool(self._misfit(pair))]

    def _absent(self) -> tuple[str, ...]:
        filled = {column for _, column in self.pairs}
        empty = [column for column in range(len(self._targets)) if column not in filled]
        if self._judgement and len(self.pairs) < len(self._sources):
            chances = self._judgement.chances_of_presence(list(self.pairs))
            empty = [column for column in empty if chances[column] < ABSENT_BELOW]
        return tuple(self._targets[column].name for column in empty)


def _rival(choice: Choice, margin: float) -> str:
    close = "column" if choice.row_margin < margin else "header" if choice.column_margin < margin else ""
    return close and f"Another {close} fits nearly as well."
