"""The text of HTML, Markdown and plain files, by heading."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from lxml import etree
from markdown_it import MarkdownIt

from event_pipeline.errors import UnreadableFile
from event_pipeline.processors.passages import Stretch
from event_pipeline.readers.encodings import is_damaged, open_text

MAX_BYTES = 16 * 2**20
_HEADINGS = {"title", "h1", "h2", "h3", "h4", "h5", "h6"}
_UNSEEN = {"script", "style", "template", "svg"}
_INLINE = {"a", "abbr", "b", "bdi", "bdo", "cite", "code", "del", "dfn", "em", "font", "i", "ins", "kbd", "mark", "q"}
_INLINE |= {"s", "samp", "small", "span", "strong", "sub", "sup", "time", "tt", "u", "var", "wbr", "o:p"}


def html(path: Path) -> Iterator[Stretch]:
    return _by_heading(_text(path))


def markdown(path: Path) -> Iterator[Stretch]:
    return _by_heading(MarkdownIt("commonmark").enable("table").render(_text(path)))


def plain(path: Path) -> Iterator[Stretch]:
    text = _text(path)
    lines = [line for line in text[:65536].splitlines() if line.strip()][:20]
    for mark in "\t|;,":
        counts = {line.strip().count(mark) for line in lines}
        is_prose = mark in ";," and f"{mark} " in "".join(lines[:1])
        if len(lines) > 2 and len(counts) == 1 and counts != {0} and not is_prose:
            raise UnreadableFile(
                "it looks like a table, not a document. Name it .csv, or leave it out of the processor's `files`. "
                "If it is a document, name it .md."
            )
    yield Stretch(text)


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise UnreadableFile(f"it has over {MAX_BYTES:,} bytes, the limit for a text document. Split it.")
    opened = open_text(path, None)
    text = opened.decode(b"".join(opened.pieces(MAX_BYTES)))
    if is_damaged(text):
        raise UnreadableFile(f"some of it is not valid {opened.encoding}. Save it as UTF-8.")
    return text


def _by_heading(markup: str) -> Iterator[Stretch]:
    if markup.strip():
        parser = etree.HTMLParser(target=_Sections(), encoding="utf-8", huge_tree=True, no_network=True)
        yield from etree.fromstring(markup.encode(), parser)
        if fatal := parser.error_log.filter_from_fatals():
            raise UnreadableFile(f"its HTML cannot be read past line {fatal[0].line}. Save it as a PDF.")


class _Sections:
    """Takes the parser's events, so no tree is built."""

    def __init__(self) -> None:
        self._done: list[Stretch] = []
        self._pieces: list[str] = []
        self._section: str | None = None
        self._unseen = self._cells = self._pre = 0

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if self._unseen or tag in _UNSEEN:
            self._unseen += 1
        elif tag in _HEADINGS:
            self.close()
        else:
            self._edge(tag, 1)

    def end(self, tag: str) -> None:
        if self._unseen:
            self._unseen -= 1
            return
        if tag in _HEADINGS:
            self._section = "".join(self._pieces).strip() or self._section
        self._edge(tag, -1)

    def data(self, text: str) -> None:
        if not self._unseen:
            self._pieces.append(text if self._pre else text.replace("\n", " "))

    def close(self) -> list[Stretch]:
        text = "".join(self._pieces)
        self._done.append(Stretch("\n".join(line.rstrip(" |") for line in text.split("\n")), None, self._section))
        self._pieces = []
        return self._done

    def _edge(self, tag: str, step: int) -> None:
        self._pre += step * (tag == "pre")
        if tag in ("td", "th"):
            self._cells += step
            self._pieces.append(" | " if step < 0 else "")
        elif tag not in _INLINE:
            self._pieces.append(" " if self._cells and tag != "tr" else "\n")
