"""Prints a PDF's pages as JSON lines. It runs as a process of its own, which a bomb or a crash takes down alone."""

import json
import resource
import signal
import sys
from contextlib import suppress
from typing import Any

MEMORY_BYTES = 2**30
SECONDS_A_PAGE = 10  # of processor time, so a busy machine refuses nothing


def main(path: str, most_pages: int) -> None:
    import pypdfium2

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    signal.setitimer(signal.ITIMER_PROF, SECONDS_A_PAGE)
    try:
        document = pypdfium2.PdfDocument(path)
        if len(document) > most_pages:
            _say(fault="pages")
            return
        titles: dict[int | None, list[str]] = {}
        for mark in document.get_toc():
            titles.setdefault(place.get_index() if (place := mark.get_dest()) else None, []).append(mark.get_title())
        for number, page in enumerate(document):
            signal.setitimer(signal.ITIMER_PROF, SECONDS_A_PAGE)
            _say(text=page.get_textpage().get_text_bounded(), titles=titles.get(number, []))
            page.close()
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        _say(fault="encrypted" if is_locked else "damaged")


def _say(**values: Any) -> None:
    print(json.dumps(values), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
