"""Columns that are lined up with spaces: where the gaps between them lie, and a line cut at those."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from unicodedata import east_asian_width

from event_pipeline.reading.headers import are_labels, kind

WIDE_GAP = re.compile(r"\S {2,}\S")
_SPACES = re.compile(" +")
_FILLER = "\uffff"  # no character, so it can stand for the further places that a wide one takes
_MOST_TITLES, _MOST_FOOTERS = 10, 3


@dataclass(frozen=True)
class FixedWidth:
    gaps: tuple[tuple[int, int], ...]
    unit: str  # what the writer counted: characters, places on a screen, or bytes
    first_line: int  # those above are titles

    def cut(self, line: str) -> list[str] | None:
        """None if a value lies across a gap."""
        line = _spread(line, self.unit).ljust(self.gaps[-1][1])
        cuts = [0]
        for start, stop in self.gaps:
            gap = line[start:stop]
            if gap.strip(" "):  # a value is longer than any at the top of the file
                runs = sorted(_SPACES.finditer(gap), key=lambda run: (len(run[0]), run.start()))
                if not runs or (len(runs[-1][0]) == 1 < len(runs) and runs[-1].end() < len(gap)):
                    return None
                start += runs[-1].start()
            cuts.append(start)
        return [line[start:stop].replace(_FILLER, "") for start, stop in pairwise([*cuts, len(line)])]


def fixed_widths(lines: Sequence[tuple[int, str]], rules: Sequence[str]) -> Iterator[FixedWidth]:
    """The ways in which these numbered lines line up. `rules` are the ruled lines among them."""
    dashes = [rule for rule in rules if " " in rule.strip()][:1]
    spaced = [at for at, (_, line) in enumerate(lines) if WIDE_GAP.search(line)] or [len(lines) - 1]
    for unit in ("characters",) if all(line.isascii() for _, line in lines) else ("characters", "places", "bytes"):
        table = [_spread(line, unit) for _, line in lines[: max(spaced[-1] + 1, len(lines) - _MOST_FOOTERS)]]
        most = 0
        for top in range(min(_MOST_TITLES, len(table) - 1)):
            gaps = _gaps(table[top:], dashes)
            layout = FixedWidth(gaps, unit, lines[top][0])
            # Leaving lines out finds more gaps by chance, so it must lead to a header.
            if len(gaps) > most and (not most or are_labels(layout.cut(lines[top][1]) or [])):
                most = len(gaps)
                yield layout


def _spread(line: str, unit: str) -> str:
    if unit == "characters" or line.isascii():
        return line
    if unit == "places":
        return "".join(letter + _FILLER * (east_asian_width(letter) in "WF") for letter in line)
    return "".join(letter.ljust(len(letter.encode(errors="replace")), _FILLER) for letter in line)


def _gaps(lines: Sequence[str], dashes: Sequence[str]) -> tuple[tuple[int, int], ...]:
    if " " not in lines[0].strip():
        return ()
    size = max(map(len, lines))
    lines = [line.ljust(size) for line in lines]
    # In a long table, the odd line that runs across a gap is a bad row and does not close it.
    spared = len(lines) // 20
    filled = [len(place) - place.count(" ") for place in zip(*lines, strict=True)]
    outline = "".join(
        " " if count <= spared and top == " " else "x" for count, top in zip(filled, lines[0], strict=True)
    )
    if dashes:
        return tuple((a, b) for a, b in _between_words(dashes[0]) if "x" not in outline[a:b])
    words = [word.span() for word in re.finditer("x+", outline)]
    headed = [(start, stop) for start, stop in words if lines[0][start:stop].strip()]
    gaps = []
    for left, right in pairwise(headed):
        # Words with no header above them belong to the nearer neighbour.
        between = [(a, b) for a, b in _between_words(outline) if left[1] <= a and b <= right[0]]
        start, stop = max(between, key=lambda gap: (gap[1] - gap[0], gap[0]))
        is_wide = any("  " in line[start - 1 : stop + 1] and line[stop:].strip() for line in lines)
        if is_wide or _parts_values(lines, left, right):
            gaps.append((start, stop))
    return tuple(gaps)


def _between_words(line: str) -> list[tuple[int, int]]:
    return [gap.span() for gap in re.finditer(r"(?<=\S) +(?=\S)", line)]


def _parts_values(lines: Sequence[str], left: tuple[int, int], right: tuple[int, int]) -> bool:
    """Whether a single space in every line is a gap, as opposed to the space in a name or in a date and time."""
    return all(
        kind(line[left[0] : right[1]]) == "text" and {kind(line[slice(*left)]), kind(line[slice(*right)])} != {"text"}
        for line in lines[1:]
    )
