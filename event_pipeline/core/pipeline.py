"""The parts that the use cases work with, each opened when first needed."""

from collections.abc import Callable, Collection
from datetime import datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from event_pipeline.archive.local import Archive
from event_pipeline.core.damaged_copies import DamagedCopies
from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.former_home import check_in_place
from event_pipeline.ledger import moves, registry
from event_pipeline.ledger.database import Ledger
from event_pipeline.lock_waits.patience import Patience, Warn
from event_pipeline.matching.intent import Intent, load_intents, saved_at
from event_pipeline.pgp.keyring import Keyring
from event_pipeline.plans.state import TableState
from event_pipeline.privacy.folders import make_private
from event_pipeline.settings import Settings
from event_pipeline.sources.registry import Sources

if TYPE_CHECKING:
    from event_pipeline.iceberg.catalog import Lake
    from event_pipeline.llm.client import Llm
    from event_pipeline.matching.matcher import Matcher

# What is being done, how much of it is done, and how much there is (None if unknown).
Progress = Callable[[str, int, int | None], None]


class Pipeline:
    def __init__(
        self,
        settings: Settings,
        make_s3_client: Callable[[], Any] | None = None,
        progress: Progress | None = None,
        *,
        warn: Warn | None = None,
        read_only: bool = False,
        is_arriving: bool = False,
    ) -> None:
        """`warn` is told of long waits. `is_arriving` opens a home that is half moved, for the move itself."""
        self.settings = settings
        self.sources = Sources(settings, make_s3_client)
        self.keyring = Keyring(settings)
        self.progress: Progress = progress or (lambda what, done, total: None)
        try:
            if not read_only:
                make_private(settings.state)
        except OSError as error:
            raise PipelineError(f"The home {settings.home} cannot be written to: {error.strerror}.") from None
        self.patience = Patience(warn, settings.storage.lock_wait_seconds)
        self.ledger = Ledger(settings.storage.ledger, settings.state, self.patience, read_only=read_only)
        self.damaged_copies = DamagedCopies(settings, self.ledger, self.sources)
        if not (is_arriving or self.ledger.is_outdated):
            self._check_usable()

    def _check_usable(self) -> None:
        try:
            with self.ledger.read() as db:
                moves.check_arrived(db)
            check_in_place(self.settings, self.patience)
        except PipelineError:
            self.close()
            raise

    @property
    def moved_notice(self) -> str | None:
        with self.ledger.read() as db:
            return moves.refusal(db)

    def check_not_moved(self, repair_kinds: Collection[str] = ()) -> None:
        with self.ledger.read() as db:
            moves.check_not_moved(db, repair_kinds)

    @cached_property
    def archive(self) -> Archive:
        state, on_damage = self.settings.state, self.damaged_copies.meet
        if uri := self.settings.storage.archive:
            from event_pipeline.archive.s3 import S3Archive

            return S3Archive(uri, state / "archive-cache", self.settings.storage.archive_cache_bytes, None, on_damage)
        return Archive(state / "archive", on_damage=on_damage)

    @cached_property
    def lake(self) -> "Lake":
        from event_pipeline.core.snapshot_expiry import expired_snapshots
        from event_pipeline.iceberg.catalog import Lake

        state = self.settings.state
        local = {
            "type": "sql",
            "uri": f"sqlite:///{quote(str(state))}/catalog.db",
            "warehouse": str(state / "warehouse"),
        }
        given = self.settings.storage.catalog
        properties = local | given if given.get("type", "sql") == "sql" else given
        expired = partial(expired_snapshots, self.ledger, self.settings.maintenance)
        return Lake(properties, self.settings.tables, expired, self.patience)

    @cached_property
    def matcher(self) -> "Matcher":
        from event_pipeline.matching.matcher import matcher_for

        return matcher_for(self.settings.matching.embedding_model, self.settings.home)

    @cached_property
    def llm(self) -> "Llm | None":
        if not self.settings.llm:
            return None
        from event_pipeline.ledger.llm_answers import LlmAnswers
        from event_pipeline.llm.client import Llm

        return Llm(self.settings.llm, LlmAnswers(self.ledger), self.settings)

    def close(self) -> None:
        """Release the connections of the parts that were opened."""
        self.ledger.engine.dispose()
        self.sources.close()
        for name in {"archive", "lake"} & vars(self).keys():
            getattr(self, name).close()

    def intents_saved_at(self) -> dict[str, datetime]:
        return saved_at(self.settings.home)

    def intents(self) -> dict[str, Intent]:
        return load_intents(self.settings.home)

    def table_state(self, table: str) -> TableState:
        intent = self.intents().get(table)
        with self.ledger.read() as db:
            return registry.table_state(db, table, intent)
