"""Reads documents as passages."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import ClassVar

from pydantic import Field

from event_pipeline.errors import PipelineError, UnreadableFile, install_step
from event_pipeline.processors.base import Reader, Row
from event_pipeline.processors.passages import Stretch, passages, tidied

LONGEST_SECTION = 200
_LIBRARIES = ("pypdfium2", "docx", "pptx", "lxml", "markdown_it")
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"  # also the wrapper of an encrypted new one


class Documents(Reader):
    name = "documents"
    description = "Reads PDF, Word, PowerPoint, HTML, Markdown and text as passages, with their page and section."
    version = "1"
    files: ClassVar[tuple[str, ...]] = tuple(
        f"*.{suffix}" for suffix in ("pdf", "docx", "doc", "pptx", "ppt", "html", "htm", "md", "markdown", "txt")
    )

    tokens: int = Field(200, ge=40, le=8000, description="The size of a passage, as estimated from its words.")
    overlap: int = Field(30, ge=0, description="How many of those tokens may repeat the passage before.")
    max_pages: int = Field(5000, gt=0, description="A PDF with more pages is refused.")

    def prepare(self) -> None:
        if not all(map(find_spec, _LIBRARIES)):
            raise PipelineError(f"its libraries are missing. {install_step('documents')}")

    def read(self, path: Path, name: str) -> Iterator[Row]:
        """A page with no text gives one record with none, so that every page is accounted for."""
        has_text = has_pages = False
        for stretch in self._stretches(path, PurePosixPath(name).suffix.lower()):
            section = " ".join(tidied(stretch.section or "").split())[:LONGEST_SECTION] or None
            place = {"page": stretch.page, "section": section}
            is_blank, has_pages = True, stretch.page is not None
            for text in passages(stretch.text, self.tokens, self.overlap):
                is_blank, has_text = False, True
                yield place | {"text": text}
            if is_blank and has_pages:
                yield place | {"text": None}
        if not has_text:
            scan = " If it is a scan, run it through OCR and send it again." if has_pages else ""
            raise UnreadableFile(f"it has no text.{scan}")

    def _stretches(self, path: Path, suffix: str) -> Iterator[Stretch]:
        from event_pipeline.processors import documents_markup, documents_office, documents_pdf

        limits, size = self.context.settings.limits, path.stat().st_size
        if size > limits.document_bytes:
            raise UnreadableFile(
                f"it has over {limits.document_bytes:,} bytes. Split it, or raise limits.document_bytes."
            )
        with path.open("rb") as file:
            head = file.read(8)
        if not head:
            raise UnreadableFile("it is empty. Ask for it to be sent again.")
        if head.startswith(_OLD_OFFICE):
            raise UnreadableFile(
                "it is encrypted, or in an Office format from before 2007. Save it as .docx or .pptx with no password."
            )
        if suffix == ".pdf" or head.startswith(b"%PDF-"):
            return documents_pdf.pages(path, self.max_pages)
        if suffix in (".docx", ".doc"):
            return documents_office.word(path, limits)
        if suffix in (".pptx", ".ppt"):
            return documents_office.slides(path, limits)
        if suffix in (".html", ".htm", ".xhtml"):
            return documents_markup.html(path)
        return documents_markup.markdown(path) if suffix in (".md", ".markdown") else documents_markup.plain(path)
