"""Columns that are lined up with spaces: where the gaps between them lie, and a line cut at those."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from unicodedata import east_asian_width

from event_pipeline.readers.tables.headers import are_labels, kind

WIDE_GAP = re.compile(r"\S {2,}\S")
_SPACES = re.compile(" +")
_FILLER = "\uffff"  # no character, so it can stand for the further places that a wide one takes
_MAX_TITLES, _MAX_FOOTERS = 10, 3


@dataclass(frozen=True)
class FixedWidth:
    gaps: tuple[tuple[int, int], ...]
    unit: str  # what the writer counted: characters, places on a screen, or bytes
    first_line: int  # those above are titles
    is_flush_right: bool

    def cut(self, line: str) -> list[str] | None:
        """None if a value lies across a gap."""
        line = _spread(line, self.unit).ljust(self.gaps[-1][1])
        cuts = [0]
        for start, stop in self.gaps:
            gap = line[start:stop]
            if gap.strip(" "):  # a value is longer than any at the top of the file
                runs = list(_SPACES.finditer(gap))
                widest = max(runs, key=lambda run: len(run[0]), default=None)
                if widest and (len(widest[0]) > 1 or len(runs) == 1):
                    start += widest.start()
                elif gap[0 if self.is_flush_right else -1] != " ":
                    return None
                elif not self.is_flush_right:
                    start = stop - 1
            cuts.append(start)
        return [line[start:stop].replace(_FILLER, "") for start, stop in pairwise([*cuts, len(line)])]


def fixed_widths(lines: Sequence[tuple[int, str]], rules: Sequence[str]) -> Iterator[FixedWidth]:
    """The ways in which these numbered lines line up. `rules` are the ruled lines among them."""
    dashes = [rule for rule in rules if " " in rule.strip()][:1]
    last = max((at for at, (_, line) in enumerate(lines) if WIDE_GAP.search(line)), default=0) or len(lines)
    for unit in ("characters",) if all(line.isascii() for _, line in lines) else ("characters", "places", "bytes"):
        table = [_spread(line, unit) for _, line in lines[: max(last + 1, len(lines) - _MAX_FOOTERS)]]
        most = 0
        for top in range(min(_MAX_TITLES, len(table) - 1)):
            if " " not in table[top].strip():
                continue
            layout = _layout(table[top:], dashes, unit, lines[top][0])
            # Leaving lines out finds more gaps by chance, so it must lead to a header.
            if len(layout.gaps) > most and (not most or are_labels(layout.cut(lines[top][1]) or [])):
                most = len(layout.gaps)
                yield layout


def _spread(line: str, unit: str) -> str:
    if unit == "characters" or line.isascii():
        return line
    if unit == "places":
        return "".join(letter + _FILLER * (east_asian_width(letter) in "WF") for letter in line)
    return "".join(letter.ljust(len(letter.encode(errors="replace")), _FILLER) for letter in line)


def _layout(lines: Sequence[str], dashes: Sequence[str], unit: str, first_line: int) -> FixedWidth:
    size = max(map(len, lines))
    header, *body = lines = [line.ljust(size) for line in lines]
    # In a long table, the odd line that runs across a gap does not close it.
    spared = len(lines) // 20
    outline = "".join(
        " " if place[0] == " " and len(place) - place.count(" ") <= spared else "x"
        for place in zip(*lines, strict=True)
    )
    words = [word.span() for word in re.finditer("x+", outline)]
    headed = [(start, stop) for start, stop in words if header[start:stop].strip()]
    is_flush_left = all(header[start] != " " for start, _ in headed)
    is_flush_right = all(header[stop - 1] != " " for _, stop in headed)
    if is_flush_left and is_flush_right:  # the headers fill their columns, so the values must tell
        cells = [line[start:stop] for line in body for start, stop in headed if line[start:stop].strip()]
        is_flush_left = any(cell[-1] == " " for cell in cells) or not any(cell[0] == " " for cell in cells)
    ends_right = is_flush_right and not is_flush_left
    if dashes:
        ruled = tuple((start, stop) for start, stop in _between_words(dashes[0]) if "x" not in outline[start:stop])
        return FixedWidth(ruled, unit, first_line, ends_right)
    gaps, blanks, column_start = [], _between_words(outline), 0
    for left, right in pairwise(headed):
        # Words with no header above them follow how the headers are aligned, or else go to the nearer neighbour.
        between = [gap for gap in blanks if left[1] <= gap[0] < right[0]]
        if is_flush_left == is_flush_right:
            start, stop = max(reversed(between), key=lambda gap: gap[1] - gap[0])
        else:
            start, stop = between[-1] if is_flush_left else between[0]
        pairs = [(line[column_start:start], line[stop : right[1]]) for line in body]
        # A word of the header with nothing beneath it then starts the next column's name.
        starts_name = ends_right and any(a.strip() for a, _ in pairs) and not any(b.strip() for _, b in pairs)
        if starts_name or "  " in header[start - 1 : stop + 1] or _are_two_columns(pairs):
            gaps.append((start, stop))
            column_start = stop
    return FixedWidth(tuple(gaps), unit, first_line, ends_right)


def _between_words(line: str) -> list[tuple[int, int]]:
    return [gap.span() for gap in re.finditer(r"(?<=\S) +(?=\S)", line)]


def _are_two_columns(pairs: Sequence[tuple[str, str]]) -> bool:
    """Whether what lies under two words of the header, a space apart, is more than a name or a date and time."""
    filled = [(left, right) for left, right in pairs if left.strip() and right.strip()]
    if any(left.endswith(" ") or right.startswith(" ") for left, right in filled):
        return True
    return bool(filled) and all(
        kind(f"{left} {right}") != "date" and {kind(left), kind(right)} != {"text"} for left, right in filled
    )
