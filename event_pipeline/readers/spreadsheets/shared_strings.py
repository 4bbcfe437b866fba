"""The texts that an xlsx workbook stores once, for its cells to refer to by number."""

from collections.abc import Callable
from itertools import groupby
from typing import IO

import numpy as np
import pyarrow as pa

from event_pipeline.readers.spreadsheets.bulk_xml import Take, parse_in_bulk
from event_pipeline.readers.spreadsheets.cell_blocks import Values
from event_pipeline.readers.spreadsheets.cells import Kind
from event_pipeline.readers.spreadsheets.tags import (
    SPACE,
    UNREAD_TEXT,
    VALUE,
    Tags,
    all_unescaped,
    element,
    text_element,
    unescaped,
)
from event_pipeline.readers.spreadsheets.zipped_xml import Attributes


def read_strings(open_part: Callable[[], IO[bytes]]) -> Values:
    handler, arrays = _Handler(), [pa.array([], pa.large_string())]
    for _ in parse_in_bulk(open_part, handler):
        for sort, run in groupby(handler.found, type):
            found = list(run)
            arrays += [pa.array(found, pa.large_string())] if sort is str else found
        handler.found.clear()
    texts = pa.concat_arrays(arrays)
    return Values(texts, np.full(len(texts), Kind.TEXT, np.int8))


class _Handler:
    element = "si"

    def __init__(self) -> None:
        self.found: list[str | pa.Array] = []
        self._pieces: list[str] = []
        self._listening = self._phonetic = False
        self._depth = 0

    def start(self, tag: str, attributes: Attributes) -> None:
        tag = tag.rpartition(":")[2]
        self._depth += 1
        self._phonetic |= tag == "rPh"
        self._listening = tag == "t" and not self._phonetic

    def text(self, text: str) -> None:
        if self._listening:
            self._pieces.append(text)

    def end(self, tag: str) -> None:
        tag = tag.rpartition(":")[2]
        self._depth -= 1
        self._listening = False
        self._phonetic &= tag != "rPh"
        if tag == "si":
            self.found.append(unescaped("".join(self._pieces)))
            self._pieces = []

    @property
    def is_in_list(self) -> bool:
        return self._depth == 1 and not self._phonetic

    def pattern(self, prefix: str) -> str:
        """Plain text. Japanese versions of Excel follow it with how it is pronounced."""
        sound = element(f"{prefix}rPh", element(f"{prefix}t", UNREAD_TEXT), f" sb={VALUE} eb={VALUE}")
        font = f"<{prefix}phoneticPr fontId={VALUE}(?: type={VALUE})?(?: alignment={VALUE})?/>"
        return f"{SPACE}<{prefix}si>{SPACE}{text_element(f'{prefix}t')}(?:{sound})*(?:{font})?{SPACE}</{prefix}si>"

    def read(self, elements: pa.Array, prefix: str) -> Take:
        tags = Tags(elements, prefix)
        texts = all_unescaped(tags.texts(tags.named("s") + 1)).cast(pa.large_string())
        return lambda first, stop: self.found.append(texts[first:stop])
