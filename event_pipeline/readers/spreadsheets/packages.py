"""The zip package of an xlsx or xlsb workbook, whose relationships say where each part lies."""

import posixpath
import re
from collections.abc import Iterator
from typing import IO, NamedTuple
from urllib.parse import unquote
from zipfile import ZipFile

from event_pipeline.readers.spreadsheets.zipped_xml import Attributes, parse

_USUAL_WORKBOOKS = ("xl/workbook.xml", "xl/workbook.bin")
_WORKBOOK_ROOT = re.compile(rb"<(?:\w+:)?workbook[\s>]")
_LONGEST_LINKS = 1 << 20  # these are read before the limits are checked


class Link(NamedTuple):
    type: str
    part: str


class Package:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._members = {name.lower().replace("\\", "/").lstrip("/"): name for name in archive.namelist()}

    def workbook(self) -> str | None:
        """The main part, unless it is some other document's."""
        if usual := next((name for name in _USUAL_WORKBOOKS if name in self._members), None):
            return usual
        if "_rels/.rels" not in self._members or self._size("_rels/.rels") > _LONGEST_LINKS:
            return None
        main = next((link.part for link in self.links("").values() if link.type == "officeDocument"), None)
        if not main or main.endswith(".bin"):
            return main
        with self.open(main) as stream:
            return main if _WORKBOOK_ROOT.search(stream.read(4096).replace(b"\0", b"")) else None

    def _size(self, part: str) -> int:
        return self._archive.getinfo(self._members[part]).file_size

    def links(self, part: str) -> dict[str, Link]:
        folder, name = posixpath.split(f"/{part}")
        links = {}
        for _, link in self.elements(posixpath.join(folder, "_rels", f"{name}.rels")[1:], "Relationship"):
            target = posixpath.normpath(posixpath.join(folder, link["Target"].replace("\\", "/")))
            links[link["Id"]] = Link(link["Type"].rpartition("/")[2], target.lstrip("/"))
        return links

    def open(self, part: str) -> IO[bytes]:
        if not (member := self._members.get(part.lower()) or self._members.get(unquote(part).lower())):
            raise ValueError(f"{part} is missing")
        return self._archive.open(member)

    def elements(self, part: str, *tags: str) -> Iterator[tuple[str, Attributes]]:
        found: list[tuple[str, Attributes]] = []

        def start(tag: str, attributes: Attributes) -> None:
            if (tag := tag.rpartition(":")[2]) in tags:
                found.append((tag, attributes))

        for _ in parse(self.open(part), start):
            yield from found
            found.clear()
