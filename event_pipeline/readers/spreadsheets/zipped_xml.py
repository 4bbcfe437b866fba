"""Streams the XML inside a workbook, with no tree and no entities."""

from collections.abc import Callable, Iterator
from typing import IO
from xml.parsers import expat

from event_pipeline.errors import UnreadableFile

Attributes = dict[str, str]
_PIECE = 1 << 16
_LONGEST_TAG = 16 * 2**20


def parse(
    stream: IO[bytes],
    start: Callable[[str, Attributes], None],
    end: Callable[[str], None] | None = None,
    text: Callable[[str], None] | None = None,
) -> Iterator[None]:
    """Pauses after each piece, so that the caller can hand on what its handlers have found. Closes the stream."""
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = _refuse_doctype
    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, text
    fed = pending = 0
    with stream:
        # Expat reads an unfinished tag again with each piece, so the pieces grow with it.
        while piece := stream.read(max(_PIECE, pending)):
            parser.Parse(piece, False)
            fed += len(piece)
            if (pending := (fed - parser.CurrentByteIndex) % 2**32) > _LONGEST_TAG:
                raise ValueError("an XML tag has no end")
            yield
    parser.Parse(b"", True)
    yield


def _refuse_doctype(*_: object) -> None:
    raise UnreadableFile("it declares XML entities, which no spreadsheet program does. Ask for it again.")
