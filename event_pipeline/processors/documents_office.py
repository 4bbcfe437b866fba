"""The text of Word documents by heading, and of PowerPoint decks by slide."""

import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import docx
import pptx
from docx.oxml import parse_xml
from lxml import etree

from event_pipeline.errors import UnreadableFile
from event_pipeline.processors.chunking import Stretch
from event_pipeline.reading.expansion import Allowance
from event_pipeline.schema.formats import Limits

MOST_XML_BYTES = 64 * 2**20
_DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, etree.XMLSyntaxError)
_MARKS = {"tab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# A drawing's copy for old programs, and what tracked changes have taken away.
_UNSEEN = {"Fallback", "del", "moveFrom"}


def word(path: Path, limits: Limits) -> Iterator[Stretch]:
    """Word lays pages out as it shows them, so there are none."""
    document = _opened(path, limits, docx.Document, "Word document")
    headings = {style.style_id for style in document.styles if _is_heading(style)}
    section, lines = None, list[str]()
    for block in _within(document.element.body, {"p", "tbl"}):
        text = _text(block)
        if text.strip() and (getattr(block, "style", None) in headings or _has_level(block)):
            yield Stretch("".join(lines), None, section)
            section, lines = text, []
        lines.append(text)
    yield Stretch("".join(lines), None, section)
    for link in document.part.rels.values():
        if (kind := link.reltype.rpartition("/")[2]) in ("footnotes", "endnotes"):
            yield Stretch(_text(parse_xml(link.target_part.blob)), None, kind.capitalize())


def slides(path: Path, limits: Limits) -> Iterator[Stretch]:
    for number, slide in enumerate(_opened(path, limits, pptx.Presentation, "PowerPoint deck").slides, 1):
        title = slide.shapes.title
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        text = _text(slide.element) + (notes.text if notes is not None else "")
        yield Stretch(text, number, _text(title.element) if title is not None else None)


def _opened(path: Path, limits: Limits, open_: Callable[[Any], Any], kind: str) -> Any:
    try:
        with path.open("rb") as file:
            members = ZipFile(file).infolist()
            Allowance(path.stat().st_size, limits, "document_bytes").check(sum(each.file_size for each in members))
            if sum(each.file_size for each in members if each.filename.endswith((".xml", ".rels"))) > MOST_XML_BYTES:
                raise UnreadableFile(f"its text and layout take over {MOST_XML_BYTES:,} bytes. Split it.")
            return open_(file)
    except _DAMAGE:
        raise UnreadableFile(f"it is damaged, or is not a {kind}. Ask for it to be sent again.") from None


def _is_heading(style: Any) -> bool:
    return (style.name or "").lower().startswith(("heading ", "title")) or _has_level(style.element)


def _has_level(element: Any) -> bool:
    return bool(element.xpath("w:pPr/w:outlineLvl[@w:val < 9]"))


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
