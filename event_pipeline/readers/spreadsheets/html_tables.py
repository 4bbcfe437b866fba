"""The data table of an HTML page, which is what many web applications give as an "Excel" download."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.archives.expansion import Allowance
from event_pipeline.readers.encodings import Text, is_damaged, open_text
from event_pipeline.readers.rows import Ambiguity, Reader
from event_pipeline.readers.spreadsheets.cells import Cell, Kind, Merge
from event_pipeline.readers.spreadsheets.grid import Grid
from event_pipeline.readers.spreadsheets.sheets import SheetReader
from event_pipeline.schema.formats import FileFormat, Limits

_PROLOG = r"(?is)\s*+(?:(?:<\?xml[^>]*>|<!--.*?-->)\s*+)*+"
_PAGE = re.compile(_PROLOG + r"<(?:!doctype html|html[\s>])")
_FRAGMENT = re.compile(
    _PROLOG + r"<(?:table|head|body|meta|style|title|link|div|span|p|br|b|font|center|h\d|form)[\s/>]"
)
_ROW = re.compile(r"(?i)<tr(?:\s[^<>]*)?>\s*<t[dh][\s/>]")
_CHARSET = re.compile(r"""(?i)<(?:meta\s[^<>]*charset|\?xml\s[^<>]*encoding)\s*=\s*["']?([\w-]+)""")
_FAILURE = re.compile(
    r"(?i)^\W*[45]\d\d\b|"
    r"\b(?:error|not found|forbidden|denied|unavailable|unauthori[sz]ed|expired|(?:log|sign) ?[io]n)\b"
)
_SPACES = re.compile(r"[ \t\r\n\f]+")
_UNSEEN = frozenset({"script", "style", "select", "xml"})
_BREAKS = frozenset({"br", "p", "div", "li"})
_ANSWER = "html_table"
_MAX_OPTIONS = 8


def is_html(head: str, edition: int) -> bool:
    return bool(_PAGE.match(head) or (edition >= 2 and _FRAGMENT.match(head) and _ROW.search(head)))


def open_html(text: Text, head: str, file_format: FileFormat, limits: Limits) -> Reader:
    declared = _CHARSET.search(head)
    if declared and not file_format.encoding and not declared[1].lower().startswith(("utf", "unicode")):
        # Browsers read Latin-1 as its Windows superset, so pages rely on that.
        text = open_text(text.path, re.sub("(?i)^iso-8859-1$", "cp1252", declared[1]))
    size = text.path.stat().st_size
    Allowance(size, limits, "document_bytes").check(size)
    page = _parsed(text, limits)
    tables = page.data_tables()
    if not tables:
        raise UnreadableFile(
            f"it is a web page{page.title and f' ({page.title[:80]!r})'} with no table of data. "
            "Check the address and the sign-in, or ask for it as CSV."
        )
    name, ambiguities = _chosen(tables, dict(file_format.settled).get(_ANSWER))
    notes = list(text.notes)
    if others := sum(bool(table.rows) for table in page.tables) - len(tables[name]):
        notes.append(f"The page's {name} was read. Other tables passed over: {others:,}.")
    grid = Grid(_joined(tables[name]), limits, Allowance(size, limits, "document_bytes"))
    reader = SheetReader(grid, file_format, notes)
    reader.ambiguities = [*text.ambiguities, *ambiguities, *reader.ambiguities]
    return reader


@dataclass
class _Table:
    rows: dict[int, list[Cell]] = field(default_factory=dict)  # those with text
    merges: list[Merge] = field(default_factory=list)
    row: int = 0
    column: int = 0
    covered_to: dict[int, int] = field(default_factory=dict)  # by column, the last row of a cell from above
    plain_rows: set[int] = field(default_factory=set)  # those with a filled cell that is no heading
    pieces: list[str] | None = None  # of the open cell
    span: int = 1
    is_heading: bool = False
    inputs: int = 0

    @cached_property
    def width(self) -> int:
        return max(map(len, self.rows.values()), default=0)

    @property
    def is_headed(self) -> bool:
        return any(len(self.rows[row]) * 2 > self.width for row in set(islice(self.rows, 10)) - self.plain_rows)

    @property
    def first_row(self) -> tuple[str, ...]:
        return tuple(cell[2] for cell in next(iter(self.rows.values())))


class _Page:
    """The parser's target. Text belongs to the innermost table, so one that only lays out others has none."""

    def __init__(self, limits: Limits) -> None:
        self.tables: list[_Table] = []
        self.open: list[_Table] = []
        self.title = ""
        self._limits = limits
        self._tags: list[str] = []
        self._unseen = self._prose = 0
        self._asks_password = False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._tags.append(tag)
        self._unseen += tag in _UNSEEN
        typed = attributes.get("type", "text").lower() if tag == "input" else None
        self._asks_password |= typed == "password"
        if tag == "table":
            self.open.append(_Table())
            self.tables.append(self.open[-1])
        elif self.open:
            table = self.open[-1]
            table.inputs += typed in ("text", "email")
            if tag == "tr":
                self._end_cell(table)
                table.row, table.column = table.row + 1, 0
            elif tag in ("td", "th"):
                self._start_cell(table, attributes)
                table.is_heading = tag == "th" or "thead" in self._tags[-3:]
            elif tag in _BREAKS and table.pieces is not None:
                table.pieces.append("\n")

    def _start_cell(self, table: _Table, attributes: dict[str, str]) -> None:
        self._end_cell(table)
        table.row = max(table.row, 1)
        while table.covered_to.get(table.column, 0) >= table.row:
            table.column += 1
        down, across = (_span(attributes.get(name, "")) for name in ("rowspan", "colspan"))
        table.pieces, table.span = [], min(across, self._limits.columns)
        if down * across > 1:
            table.merges.append(Merge(table.row, table.column, table.row + down - 1, table.column + table.span - 1))
        if down > 1:
            table.covered_to |= dict.fromkeys(range(table.column, table.column + table.span), table.row + down - 1)
            if len(table.covered_to) > self._limits.columns:
                raise UnreadableFile(f"a table has more than {self._limits.columns:,} columns. Raise limits.columns.")

    def _end_cell(self, table: _Table) -> None:
        if table.pieces is None:
            return
        lines = (_SPACES.sub(" ", line).strip() for line in "".join(table.pieces).split("\n"))
        if text := "\n".join(filter(None, lines)).replace("\xa0", " "):
            table.rows.setdefault(table.row, []).append((table.row, table.column, text, Kind.TEXT))
            if not table.is_heading:
                table.plain_rows.add(table.row)
        table.pieces, table.column = None, table.column + table.span

    def data(self, text: str) -> None:
        if self._unseen:
            return
        if self.open and (pieces := self.open[-1].pieces) is not None:
            pieces.append(_SPACES.sub(" ", text))
        elif self._tags[-1:] == ["title"] or (self._tags[-1:] == ["h1"] and not self.title):
            self.title += _SPACES.sub(" ", text)
        else:
            self._prose += len(text.strip())

    def end(self, tag: str) -> None:
        del self._tags[-1:]
        self._unseen -= tag in _UNSEEN
        if self.open and tag in ("td", "th", "table"):
            self._end_cell(self.open.pop() if tag == "table" else self.open[-1])

    def close(self) -> None:
        self.title = self.title.strip()

    def data_tables(self) -> dict[str, list[_Table]]:
        """Tables that start with the same row are pages of one."""
        found = [] if self._asks_password else list(filter(self._holds_data, self.tables))
        if any(table.width > 2 for table in found):  # beside it, pairs of a label and a value describe the report
            found = [table for table in found if table.width > 2 or table.is_headed or len(table.rows) > 10]
        alike: dict[tuple[str, ...], list[_Table]] = {}
        for table in found:
            alike.setdefault(table.first_row, []).append(table)
        return {f"table {number}": tables for number, tables in enumerate(alike.values(), 1)}

    def _holds_data(self, table: _Table) -> bool:
        if table.is_headed and table.plain_rows:
            return table.width > 2 or not _FAILURE.search(self.title)
        full = sum(len(cells) > 1 for cells in table.rows.values())
        size = sum(len(cell[2]) for cells in table.rows.values() for cell in cells)
        if full < 2 or table.inputs or _FAILURE.search(self.title):
            return False
        return size > self._prose or (full > 2 and table.width > 2)


def _span(written: str) -> int:
    return max(int(written), 1) if re.fullmatch(r"\s*[0-9]{1,6}\s*", written) else 1


def _parsed(text: Text, limits: Limits) -> _Page:
    from lxml import etree

    content = b"".join(text.pieces(1 << 20))
    if is_damaged(text.decode(content)):
        raise UnreadableFile(f"its HTML has bytes that are not {text.encoding} text. Set the format's encoding.")
    page = _Page(limits)
    parser = etree.HTMLParser(target=page, encoding="utf-8", huge_tree=True, no_network=True)
    try:
        etree.fromstring(content, parser)
    except etree.LxmlError as error:
        raise UnreadableFile(f"its HTML is broken ({error}). Ask for it as CSV.") from None
    if fatal := parser.error_log.filter_from_fatals():
        raise UnreadableFile(f"its HTML cannot be read past line {fatal[0].line:,}. Ask for it as CSV.")
    # The parser closes whatever is left open, which would hide the loss of rows.
    lower = content.lower()
    if page.data_tables() and max(map(lower.rfind, (b"</table", b"</body", b"</html"))) < lower.rfind(b"<tr"):
        raise UnreadableFile("its HTML is cut off inside a table. Ask for the file to be sent again.")
    return page


def _chosen(tables: dict[str, list[_Table]], answer: str | None) -> tuple[str, list[Ambiguity]]:
    sizes = {name: sum(len(page.rows) for page in pages) for name, pages in tables.items()}
    ranked = sorted(tables, key=lambda name: -sizes[name])[:_MAX_OPTIONS]
    if answer and answer in tables:
        return answer, []
    if len(ranked) == 1:
        return ranked[0], []
    shown = (f'{name} has {sizes[name]:,} rows from "{", ".join(tables[name][0].first_row)[:80]}"' for name in ranked)
    options = {name: FileFormat(settled=((_ANSWER, name),)) for name in ranked}
    return ranked[0], [Ambiguity(_ANSWER, f"Which of the page's tables holds the data? {'; '.join(shown)}.", options)]


def _joined(tables: list[_Table]) -> Iterator[Cell | Merge]:
    above = 0
    for table in tables:
        yield from ((cell[0] + above, *cell[1:]) for cells in table.rows.values() for cell in cells)
        for top, left, bottom, right in table.merges:
            yield Merge(top + above, left, min(bottom, table.row) + above, right)
        above += table.row
