"""Native Sheets, which have no checksum, and whose modified time also moves when they are only renamed.

A listed Sheet's version is `edited-TIME~DIGEST`. The digest is of its export, and is empty if there was none.
"""

import hashlib
import io
from contextlib import suppress
from zipfile import BadZipFile, ZipFile

from event_pipeline.errors import UnreadableFile
from event_pipeline.sources.drive.changes import EDITED, confirm
from event_pipeline.sources.drive.client import Calls
from event_pipeline.sources.drive.transfer import Refused

_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def lacks_digest(version: str) -> bool:
    return version.startswith(EDITED) and "~" not in version


def with_digest(calls: Calls, key: str, version: str, earlier: str) -> str:
    """The earlier version if the content is the same."""
    if earlier.startswith(f"{version}~"):
        return earlier
    # A Sheet that cannot be exported fails when it is fetched, and holds up no other file.
    with suppress(Refused, UnreadableFile):
        digest = _digest(export(calls, key, version))
        return earlier if earlier.endswith(f"~{digest}") else f"{version}~{digest}"
    return f"{version}~"


def export(calls: Calls, key: str, version: str) -> bytes:
    """Every tab, as it was listed. Google's cap on exports keeps it small."""
    edited, _, digest = version.partition("~")
    body = b"".join(calls.download(calls.files.export_media(fileId=key, mimeType=_XLSX)))
    confirm(calls, key, None if digest == _digest(body) else edited)
    return body


def _digest(workbook: bytes) -> str:
    """Leaves out the title and the time of the export."""
    try:
        members = ZipFile(io.BytesIO(workbook)).infolist()
    except BadZipFile:
        raise Refused("its export is not a whole workbook. Try again later") from None
    sums = sorted((one.filename, one.CRC, one.file_size) for one in members if one.filename.startswith("xl/"))
    return hashlib.sha256(repr(sums).encode()).hexdigest()[:20]
