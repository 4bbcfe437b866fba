"""Small stores that may quote any partner."""

import hashlib
import time
from contextlib import suppress

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read import excerpt_store
from event_pipeline.core.read.cache import kept_by
from event_pipeline.core.repair.forget.eraser import Eraser, Forgotten
from event_pipeline.ledger import files, tables
from event_pipeline.sources.url import DOWNLOAD_SECONDS


class ModelAnswers(Eraser):
    """Those that are no one partner's, such as a report's commentary."""

    def erase(self, pipeline: Pipeline, forgotten: Forgotten) -> None:
        if forgotten.tables:
            with pipeline.ledger.write() as db:
                db.execute(tables.llm_answers.delete().where(tables.llm_answers.c.partner.is_(None)))


class Spills(Eraser):
    """What large queries have written to disk. One that is running may have to be run again."""

    def erase(self, pipeline: Pipeline, forgotten: Forgotten) -> None:
        for path in (pipeline.settings.state / "spill").glob("*/*"):
            path.unlink(missing_ok=True)


class Excerpts(Eraser):
    """What previews are made from. Other processes empty their memory when they see the erasure in the ledger."""

    stores = (excerpt_store.FOLDER,)

    def erase(self, pipeline: Pipeline, forgotten: Forgotten) -> None:
        excerpt_store.empty(pipeline.settings)
        kept_by(pipeline).clear()


class Downloads(Eraser):
    """What was fetched from the partner's URLs and never taken in, and downloads that died."""

    def erase(self, pipeline: Pipeline, forgotten: Forgotten) -> None:
        with pipeline.ledger.read() as db:
            urls = {file.origin for file in files.find(db, partner=forgotten.partner) if "://" in file.origin}
        for path in (pipeline.settings.state / "downloads").glob("*"):
            with suppress(FileNotFoundError), path.open("rb") as download:
                digest = hashlib.file_digest(download, "sha256").hexdigest()
                is_theirs = any(hashlib.sha256(f"{url} {digest}".encode()).hexdigest() == path.name for url in urls)
                if is_theirs or (path.name.startswith("tmp") and time.time() - path.stat().st_mtime > DOWNLOAD_SECONDS):
                    path.unlink()
