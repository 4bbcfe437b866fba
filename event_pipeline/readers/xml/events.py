"""Runs the XML parser over a file, so that no entity is expanded and nothing is fetched."""

import re
from collections.abc import Callable, Iterator
from xml.parsers import expat

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.encodings import Text, open_text
from event_pipeline.readers.trees.keys import too_large
from event_pipeline.schema.formats import Limits

_PIECE_BYTES = 1 << 18
_DECLARATION = re.compile(rb"\s*(?:<\?xml\s[^>]*>)?")
# Where a document may rely on an outside DTD, the parser drops unknown entities from attributes without a word.
_STANDALONE = b'<?xml version="1.0" standalone="yes"?>'
_ENCODING = re.compile(r"""\s*<\?xml\s[^>]*encoding\s*=\s*["']([\w.-]+)""")


def as_declared(text: Text, head: str, stated_encoding: str | None) -> Text:
    declared = _ENCODING.match(head)
    if declared and not stated_encoding and not declared[1].lower().startswith(("utf", "ucs", "unicode")):
        return open_text(text.path, declared[1])
    return text


def parse(
    text: Text,
    limits: Limits,
    start: Callable[[str, dict[str, str]], object],
    end: Callable[[str], object],
    data: Callable[[str], object] | None = None,
) -> Iterator[int]:
    """Calls the handlers, pausing after each piece to give its size. A name in a namespace is `URI}name`."""
    parser = expat.ParserCreate("utf-8", "}", intern=None)
    parser.buffer_text = parser.specified_attributes = True
    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, data
    parser.EntityDeclHandler = _refuse_entity
    fed, is_at_end, added_columns = 0, False, 0
    try:
        for piece in text.pieces(_PIECE_BYTES):
            if not fed and (found := _DECLARATION.match(piece)):
                added_columns = 0 if b"\n" in found[0] else len(_STANDALONE) - found.end()
                piece = _STANDALONE + b"\n" * found[0].count(b"\n") + piece[found.end() :]
            parser.Parse(piece, False)
            fed += len(piece)
            # The parser holds a tag until it is whole, and reads it again with each piece.
            if fed - parser.CurrentByteIndex > min(limits.document_bytes, 2 * limits.field_bytes) + 2 * _PIECE_BYTES:
                if limits.document_bytes < 2 * limits.field_bytes:
                    raise too_large(f"line {parser.CurrentLineNumber:,}", limits)
                raise UnreadableFile(
                    f"the tag at line {parser.CurrentLineNumber:,} has more than {limits.field_bytes:,} bytes. "
                    "Mend it, or raise limits.field_bytes."
                )
            yield len(piece)
        is_at_end = True
        parser.Parse(b"", True)
        yield 0
    except expat.ExpatError as error:
        place = f"line {error.lineno:,}, column {error.offset + 1 - (added_columns if error.lineno == 1 else 0):,}"
        cause = expat.ErrorString(error.code)
        if is_at_end and cause.startswith(("no element", "unclosed", "partial")):
            raise UnreadableFile(f"its XML is cut off at {place}. Ask for the file to be sent again.") from None
        raise UnreadableFile(f"its XML is broken at {place}: {cause}. Mend it, or ask for it again.") from None


def _refuse_entity(name: str, *_: object) -> None:
    raise UnreadableFile(f'its XML declares the entity "{name}", and entities are never expanded. Ask for it without.')
