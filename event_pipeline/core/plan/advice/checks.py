"""What of the model's advice may be taken. Nothing in its answer is trusted."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from event_pipeline.matching.columns import ColumnMatch
from event_pipeline.schema.names import column_name

LONGEST_TEXT = 240
LONGEST_NAME, MAX_NAME_WORDS = 72, 12
TOO_FEW_FOR_AN_ORDER = 2  # words
_SENTENCE_BREAK = re.compile(r"[;!?]\s+\w|\w{6}\.\s+\w")


@dataclass(frozen=True)
class OpenHeader:
    """One that the matcher left unsure or new."""

    local: ColumnMatch
    may_fill: frozenset[str]


def one_to_one(picks: Mapping[int, str | None], asked: Mapping[int, OpenHeader]) -> dict[int, str | None]:
    """The picks that are on their closed list and clash with nothing. None stands for no column."""
    listed = {n: column for n, column in picks.items() if column is None or column in asked[n].may_fill}
    claims = Counter(listed.values())
    standing = {n: column for n, column in listed.items() if column is None or claims[column] == 1}
    while True:
        # A header whose pick falls keeps the matcher's suggestion, which may fell another pick.
        kept = {each.local.target for n, each in asked.items() if n not in standing and each.local.decision == "ask"}
        if kept.isdisjoint(standing.values()):
            return standing
        standing = {n: column for n, column in standing.items() if column not in kept}


def reads_as_a_name(header: str) -> bool:
    """And not as a sentence, which could be an instruction."""
    words = [word for part in header.split() for word in column_name(part).split("_") if word != "col"]
    if len(header) > LONGEST_NAME or len(words) > MAX_NAME_WORDS:
        return False
    return len(words) <= TOO_FEW_FOR_AN_ORDER or (_orders().isdisjoint(words) and not _SENTENCE_BREAK.search(header))


def plain_text(text: str) -> str:
    """One bounded line, with nothing invisible in it."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: 4 * LONGEST_TEXT]).split())
    return line if len(line) <= LONGEST_TEXT else f"{line[: LONGEST_TEXT - 1]}…"


def free_name(proposed: str, taken: Collection[str]) -> str | None:
    text = plain_text(proposed)
    return name if any(map(str.isalpha, text)) and (name := column_name(text)) not in taken else None


@cache
def _orders() -> frozenset[str]:
    lines = Path(__file__).with_name("orders.txt").read_text(encoding="utf-8").splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())
