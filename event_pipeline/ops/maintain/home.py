"""Clears the home of what dead processes and finished runs have left."""

import shutil
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from filelock import FileLock, Timeout

from event_pipeline.core.intake.arrivals import archive_to_itself
from event_pipeline.ledger.database import Ledger
from event_pipeline.settings import Settings


def clear_partial_files(ledger: Ledger, settings: Settings, when: datetime) -> int:
    """Those of fetches and queries that died."""
    for spill in _untouched(settings, settings.state / "spill", when):
        shutil.rmtree(spill, ignore_errors=True)
    folder = settings.state / ("archive-cache" if settings.storage.archive else "archive") / "incoming"
    if not _untouched(settings, folder, when):
        return 0
    with archive_to_itself(ledger):
        abandoned = _untouched(settings, folder, when)
        for path in abandoned:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    return len(abandoned)


def clear_lock_files(settings: Settings, when: datetime) -> int:
    """Each run and batch leaves some. One is deleted while held, and filelock has whoever wins it next start over."""
    cleared = 0
    for path in _untouched(settings, settings.state / "locks", when):
        with suppress(Timeout, PermissionError), FileLock(path, blocking=False):
            path.unlink()
            cleared += 1
    return cleared


def _untouched(settings: Settings, folder: Path, when: datetime) -> list[Path]:
    before = (when - timedelta(hours=settings.maintenance.orphan_hours)).timestamp()
    found = []
    for path in folder.glob("*"):
        with suppress(FileNotFoundError):
            if all(each.lstat().st_mtime < before for each in (path, *(path.rglob("*") if path.is_dir() else ()))):
                found.append(path)
    return found
