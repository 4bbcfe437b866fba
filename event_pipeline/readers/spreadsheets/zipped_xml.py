"""Streams the XML inside a workbook, with no tree and no entities."""

from collections.abc import Callable, Iterator
from typing import IO
from xml.parsers import expat

from event_pipeline.errors import UnreadableFile

Attributes = dict[str, str]
Start = Callable[[str, Attributes], None]
Text = Callable[[str], None]
PIECE_BYTES = 1 << 16
_LONGEST_TAG = 16 * 2**20


class Parser:
    def __init__(self, start: Start | None = None, end: Text | None = None, text: Text | None = None) -> None:
        self._expat = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartDoctypeDeclHandler = _refuse_doctype
        # A method as the handler would keep the parser, and all that it has found, until garbage is collected.
        self._encodings = encodings = list[str]()
        parser.XmlDeclHandler = lambda _version, encoding, _standalone: encodings.append(encoding or "utf-8")
        parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, text
        self._fed = self._pending = 0

    @property
    def is_utf8(self) -> bool:
        return all(encoding.lower() == "utf-8" for encoding in self._encodings)

    @property
    def appetite(self) -> int:
        """Expat reads an unfinished tag again with each piece, so the pieces grow with it."""
        return max(PIECE_BYTES, self._pending)

    def feed(self, piece: bytes) -> None:
        self._expat.Parse(piece, False)
        self._fed += len(piece)
        self._pending = (self._fed - self._expat.CurrentByteIndex) % 2**32
        if self._pending > _LONGEST_TAG:
            raise ValueError("an XML tag has no end")

    def feed_end_tag(self, tag: bytes) -> bool:
        """Whether it did end an element. In a comment, for one, it does not."""
        handler, start, ends = self._expat.EndElementHandler, self._fed % 2**32, []

        def end(name: str) -> None:
            ends.append((self._expat.CurrentByteIndex % 2**32, f"</{name}>".encode()))
            if handler:
                handler(name)

        self._expat.EndElementHandler = end
        self.feed(tag)
        self._expat.EndElementHandler = handler
        return ends == [(start, tag)]

    def close(self) -> None:
        self._expat.Parse(b"", True)


def parse(
    stream: IO[bytes], start: Start | None = None, end: Text | None = None, text: Text | None = None
) -> Iterator[None]:
    """Pauses after each piece, so that the caller can hand on what its handlers have found. Closes the stream."""
    parser = Parser(start, end, text)
    with stream:
        while piece := stream.read(parser.appetite):
            parser.feed(piece)
            yield
    parser.close()
    yield


def _refuse_doctype(*_: object) -> None:
    raise UnreadableFile("it declares XML entities, which no spreadsheet program does. Ask for it again.")
