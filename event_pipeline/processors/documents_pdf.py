"""A PDF's text by page, with its bookmarks as sections."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from event_pipeline.errors import UnreadableFile
from event_pipeline.processors.passages import Stretch, tidied

_CHILD = Path(__file__).with_name("documents_pdf_child.py")
_FAULTS = {
    "encrypted": "it is encrypted. Ask for it without a password.",
    "damaged": "it is damaged, or is not a PDF. Ask for it to be sent again.",
    "pages": "it has more than {:,} pages. Split it, or raise the processor's max_pages.",
}


def pages(path: Path, most_pages: int) -> Iterator[Stretch]:
    command = [sys.executable, "-P", str(_CHILD), str(path), str(most_pages)]
    number, section = 0, None
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        assert child.stdout
        for number, line in enumerate(child.stdout, 1):
            page = json.loads(line)
            if "fault" in page:
                raise UnreadableFile(_FAULTS[page["fault"]].format(most_pages))
            parts = _by_section(tidied(page["text"]), section, page["titles"])
            section = parts[-1][0]
            yield from [Stretch(text, number, title) for title, text in parts if text] or [Stretch("", number, section)]
    if child.returncode:
        raise UnreadableFile(
            f"page {number + 1} takes more memory or time than a page should, or is damaged. "
            "Check where the file came from, or print it to a new PDF."
        )


def _by_section(text: str, section: str | None, titles: list[str]) -> list[tuple[str | None, str]]:
    """A section starts at the line that its bookmark names, or else as early on the page as it can."""
    lines = text.splitlines()
    places = {line.casefold(): place for place, line in reversed(list(enumerate(lines)))}
    parts, start = [], 0
    for title in titles:
        end = max(start, places.get(tidied(title).casefold(), start))
        parts.append((section, "\n".join(lines[start:end])))
        section, start = title, end
    return [*parts, (section, "\n".join(lines[start:]))]
