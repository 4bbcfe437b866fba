"""What is known without a model: settled headers, names and aliases, and the pairs that are ruled out."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from event_pipeline.matching.columns import ColumnMatch, SourceColumn, TargetColumn
from event_pipeline.matching.embedding import Matrix
from event_pipeline.matching.features import Side
from event_pipeline.matching.names import gists, spelling
from event_pipeline.matching.scorer import Weights
from event_pipeline.matching.traits import FAMILIES
from event_pipeline.matching.verdicts import Verdict, judge_identical
from event_pipeline.schema.names import column_name


def recognise(
    sources: Sequence[SourceColumn],
    targets: Sequence[TargetColumn],
    headers: Sequence[Side],
    columns: Sequence[Side],
    settled: Mapping[str, str],
    weights: Weights,
) -> tuple[dict[int, ColumnMatch], Matrix]:
    """The matches by the header's place, and which pairs are still open."""
    found = _settled(sources, targets, settled)
    allowed = _allowed(sources, targets, headers, columns)
    _close(allowed, found, targets)
    for row, column, verdict in _identical(sources, targets, headers, columns, allowed):
        match = matched(sources[row], targets[column], verdict, weights.identical)
        found[row] = match if match.decision == "map" else match.replace(confidence=weights.identical_in_doubt)
    _close(allowed, found, targets)
    return found, allowed


def matched(source: SourceColumn, target: TargetColumn, verdict: Verdict, confidence: float) -> ColumnMatch:
    sure, evidence = verdict
    if target.name in source.cannot_fill:
        sure, evidence = False, (*evidence, "Many of these values do not fit the column's type.")
    return ColumnMatch(
        source=source.header,
        decision="map" if sure else "ask",
        target=target.name,
        confidence=min(0.99, round(confidence, 2)),
        evidence=evidence,
    )


def _settled(
    sources: Sequence[SourceColumn], targets: Sequence[TargetColumn], settled: Mapping[str, str]
) -> dict[int, ColumnMatch]:
    free = {target.name: target for target in targets}
    evidence = ("This partner's header was approved for this column before.",)
    return {
        row: ColumnMatch(
            source=source.header,
            decision="map",
            target=free.pop(settled[source.header]).name,
            confidence=1,
            evidence=evidence,
        )
        for row, source in enumerate(sources)
        if source.header in settled and settled[source.header] in free
    }


def _allowed(
    sources: Sequence[SourceColumn], targets: Sequence[TargetColumn], headers: Sequence[Side], columns: Sequence[Side]
) -> Matrix:
    """A column that the values do not fit stays open only if the names agree, and it could become text."""
    allowed = np.zeros((len(sources), len(targets)))
    names = [(spelling(source.header), gists(header.naming)) for source, header in zip(sources, headers, strict=True)]
    for place, (target, column) in enumerate(zip(targets, columns, strict=True)):
        refused, spellings = set(map(spelling, target.refused)), set(map(spelling, (target.name, *target.aliases)))
        # Dates as text would be spoilt for every partner.
        may_turn = FAMILIES.get(target.sketch.kind) in ("number", "flag")
        meanings = gists(column.naming)
        for row, (source, (key, gist)) in enumerate(zip(sources, names, strict=True)):
            is_flat = source.sketch.kind == "text" or source.sketch.kind in FAMILIES
            as_text = may_turn and is_flat and (key in spellings or not gist.isdisjoint(meanings))
            allowed[row, place] = key not in refused and (as_text or target.name not in source.cannot_fill)
    return allowed


def _named_after(header: str, targets: Sequence[TargetColumn]) -> dict[int, str]:
    """The column that has the name which this header would be given."""
    name = column_name(header)
    return {column: name for column, target in enumerate(targets) if target.name == name}


def _close(allowed: Matrix, found: Mapping[int, ColumnMatch], targets: Sequence[TargetColumn]) -> None:
    filled = {match.target for match in found.values()}
    allowed[list(found)] = 0
    allowed[:, [column for column, target in enumerate(targets) if target.name in filled]] = 0


def _identical(
    sources: Sequence[SourceColumn],
    targets: Sequence[TargetColumn],
    headers: Sequence[Side],
    columns: Sequence[Side],
    allowed: Matrix,
) -> list[tuple[int, int, Verdict]]:
    """The headers that are spelled as a column's name or alias. Names are served before aliases."""
    bearers: dict[str, dict[int, str]] = defaultdict(dict)
    for column, target in enumerate(targets):
        for name in (target.name, *target.aliases):
            bearers[spelling(name)].setdefault(column, name)
    claims = sorted(
        (name != targets[column].name, row, column, name)
        for row, source in enumerate(sources)
        for column, name in (bearers[spelling(source.header)] or _named_after(source.header, targets)).items()
        if allowed[row, column]
    )
    by_row, by_column = Counter(claim[1] for claim in claims), Counter((c[0], c[2]) for c in claims)
    found: dict[int, tuple[int, int, Verdict]] = {}
    filled = set()
    for is_alias, row, column, name in claims:
        if row not in found and column not in filled:
            # One partner's refusal does not undo what the header means for another.
            key = spelling(sources[row].header)
            disputed = any(key in map(spelling, targets[other].refused) for other in bearers[key])
            contested = disputed or by_row[row] > 1 or by_column[is_alias, column] > 1
            verdict = judge_identical(headers[row], columns[column], name if is_alias else None, contested)
            found[row] = row, column, verdict
            filled.add(column)
    return list(found.values())
