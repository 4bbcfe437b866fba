"""The text of Word documents by heading, and of PowerPoint decks by slide."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import docx
import pptx
from docx.oxml import parse_xml
from docx.oxml.ns import nsmap
from lxml import etree

from event_pipeline.errors import UnreadableFile
from event_pipeline.processors.passages import Stretch
from event_pipeline.readers.archives.containers import is_disk_fault
from event_pipeline.readers.archives.expansion import Allowance
from event_pipeline.schema.formats import Limits

MAX_XML_BYTES = 64 * 2**20
_OUTLINE_LEVEL = etree.XPath("w:pPr/w:outlineLvl[@w:val < 9]", namespaces={"w": nsmap["w"]})
_MARKS = {"tab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# A drawing's copy for old programs, and what tracked changes have taken away.
_UNSEEN = {"Fallback", "del", "moveFrom"}


def word(path: Path, limits: Limits) -> Iterator[Stretch]:
    """Word lays pages out as it shows them, so there are none."""
    with _damage_named("Word document"):
        document = _opened(path, limits, docx.Document)
        styles = [(style.style_id, style.name or "", style.element) for style in document.styles]
        blocks = [(block, getattr(block, "style", None)) for block in _within(document.element.body, {"p", "tbl"})]
        links = ((link.reltype.rpartition("/")[2], link) for link in document.part.rels.values())
        notes = [(kind, parse_xml(link.target_part.blob)) for kind, link in links if kind in ("footnotes", "endnotes")]
    headings = {
        key for key, name, style in styles if name.lower().startswith(("heading ", "title")) or _has_level(style)
    }
    section, lines = None, list[str]()
    for block, style in blocks:
        text = _text(block)
        if text.strip() and (style in headings or _has_level(block)):
            yield Stretch("".join(lines), None, section)
            section, lines = text, []
        lines.append(text)
    yield Stretch("".join(lines), None, section)
    for kind, element in notes:
        yield Stretch(_text(element), None, kind.capitalize())


def slides(path: Path, limits: Limits) -> Iterator[Stretch]:
    found = []
    with _damage_named("PowerPoint deck"):
        for slide in _opened(path, limits, pptx.Presentation).slides:
            title, notes = slide.shapes.title, slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
            found.append((slide.element, None if title is None else title.element, "" if notes is None else notes.text))
    for number, (slide, title, notes) in enumerate(found, 1):
        yield Stretch(_text(slide) + notes, number, None if title is None else _text(title))


def _opened(path: Path, limits: Limits, open_: Callable[[Any], Any]) -> Any:
    with path.open("rb") as file:
        members = ZipFile(file).infolist()
        Allowance(path.stat().st_size, limits, "document_bytes").check(sum(each.file_size for each in members))
        if sum(each.file_size for each in members if each.filename.endswith((".xml", ".rels"))) > MAX_XML_BYTES:
            raise UnreadableFile(f"its text and layout take over {MAX_XML_BYTES:,} bytes. Split it.")
        return open_(file)


@contextmanager
def _damage_named(kind: str) -> Iterator[None]:
    try:
        yield
    except (UnreadableFile, MemoryError):
        raise
    except Exception as error:  # the libraries check little, so a missing part surfaces as nearly any error
        if is_disk_fault(error):
            raise
        raise UnreadableFile(f"it is damaged, or is not a {kind}. Ask for it to be sent again.") from None


def _has_level(element: Any) -> bool:
    return bool(_OUTLINE_LEVEL(element))


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _within(element: Any, names: set[str]) -> Iterator[Any]:
    """Also those inside content controls."""
    for child in element:
        if _name(child) in names:
            yield child
        elif _name(child) not in _UNSEEN:
            yield from _within(child, names)


def _text(element: Any) -> str:
    """The libraries' own `text` leaves out tracked insertions, content controls, text boxes and nested tables."""
    name = _name(element)
    if name == "t":
        return element.text or ""
    if name in _UNSEEN or name in _MARKS:
        return _MARKS.get(name, "")
    if name == "tr":
        return " | ".join(" ".join(_text(cell).split()) for cell in _within(element, {"tc"})).strip(" |") + "\n"
    inner = "".join(map(_text, element))
    return f"\n{inner}\n" if name in ("p", "txbxContent") else inner
