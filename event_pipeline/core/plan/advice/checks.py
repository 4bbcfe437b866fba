"""What of the model's advice may be taken. Nothing in its answer is trusted."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from event_pipeline.core.plan.advice.questions import OpenHeader
from event_pipeline.matching.columns import SourceColumn, TargetColumn
from event_pipeline.matching.traits import ENOUGH_VALUES, clear_difference, traits_of
from event_pipeline.schema.names import column_name

LONGEST_TEXT = 240


def one_to_one(picks: Mapping[int, str | None], asked: Mapping[int, OpenHeader]) -> dict[int, str | None]:
    """The picks that are on their closed list and clash with nothing. None stands for a new column."""
    listed = {n: column for n, column in picks.items() if column is None or column in asked[n].may_fill}
    claims = Counter(listed.values())
    standing = {n: column for n, column in listed.items() if column is None or claims[column] == 1}
    while True:
        # A header whose pick falls keeps the matcher's suggestion, which may fell another pick.
        kept = {each.local.target for n, each in asked.items() if n not in standing and each.local.decision == "ask"}
        if kept.isdisjoint(standing.values()):
            return standing
        standing = {n: column for n, column in standing.items() if column not in kept}


def plain_text(text: str) -> str:
    """One bounded line, with nothing invisible in it."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: 4 * LONGEST_TEXT]).split())
    return line if len(line) <= LONGEST_TEXT else f"{line[: LONGEST_TEXT - 1]}…"


def free_name(proposed: str, taken: Collection[str]) -> str | None:
    text = plain_text(proposed)
    return name if any(map(str.isalpha, text)) and (name := column_name(text)) not in taken else None


class LocalEvidence:
    """What names and values say about a pair, with no model."""

    def __init__(self, sources: Sequence[SourceColumn], targets: Sequence[TargetColumn]) -> None:
        self._headers = {source.header: source.sketch for source in sources}
        self._columns = {target.name: target.sketch for target in targets}

    def values_agree(self, header: str, column: str) -> bool:
        mine, theirs = traits_of(self._headers[header]), traits_of(self._columns[column])
        return min(mine.count, theirs.count) >= ENOUGH_VALUES and not clear_difference(mine, theirs)
