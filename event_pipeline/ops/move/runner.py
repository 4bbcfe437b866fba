"""The steps of a move. Each brings the target up to date with the old home, so any can be cut short and run again."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

from event_pipeline import plugins
from event_pipeline.core.pipeline import Pipeline, Progress
from event_pipeline.errors import PipelineError, Unavailable, few_of
from event_pipeline.ledger import batches, consumers, erasure, files, moves, plans
from event_pipeline.ledger.file_record import State
from event_pipeline.lock_waits.patience import Warn
from event_pipeline.ops.move import access, backlogs, home_files, ledger_copy, new_settings, origins
from event_pipeline.ops.move.archive_copy import ArchiveCopy
from event_pipeline.ops.move.checks import Comparison
from event_pipeline.ops.move.journal import Journal
from event_pipeline.ops.move.places import as_copy, check_folders_apart, check_storage_apart, places
from event_pipeline.ops.move.renamed import mend
from event_pipeline.ops.move.result import Moved
from event_pipeline.ops.move.standstill import standstill
from event_pipeline.ops.move.tables_copy import TablesCopy
from event_pipeline.plans.summaries import counted
from event_pipeline.settings import Settings

_SHOWN_DIFFERENCES = 5


def move(settings: Settings, home: Path, progress: Progress | None = None, warn: Warn | None = None) -> Moved:
    """To the home's own folder, it mends the paths that a renaming has broken."""
    is_in_place = home == settings.home
    with (
        _explained(),
        closing(Pipeline(settings, progress=progress, warn=warn, is_arriving=is_in_place)) as old,
        _alone(old, "out"),
    ):
        if is_in_place:
            return mend(old)
        check_folders_apart(settings.home, home)
        target = new_settings.settings_for(settings, home)
        check_storage_apart(settings, target.settings)
        new_settings.check_independent(target, settings.home)
        new_settings.check_safeguards_kept(settings, target.settings)
        home_files.make_home(settings.home, home)
        with closing(Pipeline(target.settings, warn=warn, is_arriving=True)) as new, _alone(new, "in"):
            return _Move(old, new).run(target)


class _Move:
    def __init__(self, old: Pipeline, new: Pipeline) -> None:
        self._old, self._new, self._home = old, new, new.settings.home
        self._journal = Journal(new.settings.state)
        self._archive, self._tables = ArchiveCopy(old, new, self._journal), TablesCopy(old, new, self._journal)
        self._comparison = Comparison(old, new)
        self._belongings = [each.belongings(old.settings) for each in plugins.every()]

    def run(self, target: new_settings.NewSettings) -> Moved:
        self._claim()
        access.narrow(self._home, self._old.settings.home)
        access.narrow(self._new.settings.state, self._old.settings.state)
        if target.is_new:
            home_files.write_settings(self._old.settings.home, self._home, target.text)
        self._copy_stored()  # the bulk, while the old home goes on
        self._comparison.read_ahead()
        with standstill(self._old) as old_db:
            self._copy_stored(*(path for each in self._belongings for path in each.stores))
            self._copy_ledger(old_db)
            _refuse_if(self._comparison.differences())
            moves.put(old_db, "moved", {"to": str(self._home), "copy": as_copy(self._new.settings)})
            earlier = moves.get(old_db, "left behind") or ()
        # Only now, so that a kill never leaves both homes at work.
        with self._new.ledger.write() as db:
            # Dagster's runs stay behind, and new ones show what waits.
            batches.touch(db, {file.batch for file in files.find(db, state=State.HELD)})
            others = [copy for copy in earlier if copy["home"] != str(self._home)]
            moves.put(db, "left behind", [*others, as_copy(self._old.settings)])
            moves.drop(db, "arriving")
            moves.drop(db, "moved")
            waiting, readers = len(plans.pending(db)), len(consumers.list_(db))
        self._journal.discard()
        rows, archived = self._comparison.rows, len(self._archive.copied)
        return Moved(self._home, rows, archived, waiting, readers, list(self._notes(target)))

    def _claim(self) -> None:
        """From here on the new home refuses every command, and every other move."""
        old_home, target = str(self._old.settings.home), places(self._new.settings)
        claim = {"from": old_home, "to": str(self._home), "run in": old_home}
        claim["ledger"] = places(self._old.settings)["ledger"]
        with self._old.ledger.read() as db:
            if (moved := moves.get(db, "moved")) and moved["to"] != str(self._home):
                moves.check_not_moved(db)
        with self._new.ledger.read() as db:
            arriving, is_empty = moves.get(db, "arriving"), ledger_copy.is_empty(db)
        if arriving and arriving != claim:
            raise PipelineError(
                f"The ledger at {target['ledger']} belongs to an unfinished move from {arriving['from']} to "
                f"{arriving['to']}. Finish that move, or name other storage."
            )
        if not (arriving or is_empty):
            step = "The move there has finished: use that home." if moved else "Name an empty folder or empty storage."
            raise PipelineError(f"The new home's ledger, {target['ledger']}, is not empty. {step}")
        # What the journal says of one place gives no right to another.
        storage = [f"{part} {place}" for part, place in target.items()]
        if self._journal.of("storage") - set(storage):
            self._journal.keep_only("file")
        self._archive.check_free()
        self._tables.check_free()
        with self._new.ledger.write() as db:
            moves.put(db, "arriving", claim)
        self._journal.add("storage", storage)

    def _copy_stored(self, *stores: Path) -> None:
        self._tables.catch_up()
        self._archive.catch_up()
        home_files.copy_files(self._old, self._home, self._journal, stores)

    def _copy_ledger(self, old_db: sa.Connection) -> None:
        self._old.progress("Copying the ledger", 0, None)
        with self._new.ledger.write() as db:
            is_second_try = not ledger_copy.is_empty(db)
            ledger_copy.copy_ledger(old_db, db)
            _refuse_if([f"The ledger's table {name} differs." for name in ledger_copy.differing_tables(old_db, db)])
            origins.follow(db, self._old.settings.home, self._new.settings)
            for name, copied in self._tables.files.items():
                backlogs.follow(db, name, copied.place_of)
        if is_second_try:  # a partner may have been forgotten since the first
            erasure.wipe_ledger(self._new.ledger)

    def _notes(self, target: new_settings.NewSettings) -> Iterator[str]:
        old = self._old.settings
        if sections := new_settings.differing_sections(old, self._new.settings):
            yield f"The two homes' settings differ in: {', '.join(sections)}. Check that you mean them to."
        if target.drops_comments:
            yield "The new settings file was rewritten, and comments were dropped. The old home's file keeps its own."
        if lost := self._archive.lost:
            yield f"The old archive had lost {counted(len(lost), 'file')}. `event-pipeline verify` names them."
        if faults := self._comparison.old_faults:
            yield f"{counted(len(faults), 'fault')} of the old home came along. Run `event-pipeline verify`."
        yield from (each.step for each in self._belongings if each.step)
        if names := home_files.left_behind(old):
            yield f"Not copied, since no setting names them: {few_of(names)}."
        yield "Not moved: Dagster's runs and the states of its sensors, logs and caches. They start afresh."
        yield (
            f"The old home, {old.home}, is whole, but now only reads and forgets. Stop what runs there. "
            "`forget` in the new home does not reach it, so delete it and its storage once you no longer need it."
        )


def _refuse_if(differences: list[str]) -> None:
    if differences:
        raise PipelineError(
            f"The copy failed its check. {' '.join(differences[:_SHOWN_DIFFERENCES])} The old home is still the one to "
            "use. Run `event-pipeline verify --deep` there, stop any other engine that writes, and move again."
        )


@contextmanager
def _alone(pipeline: Pipeline, direction: str) -> Iterator[None]:
    with pipeline.ledger.locks.attempt(f"move {direction}") as is_alone:
        if not is_alone:
            raise PipelineError(f"Another move is at work on {pipeline.settings.home}. Wait for it to end.")
        yield


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (OSError, sa.exc.OperationalError) as error:
        cause = str(getattr(error, "orig", None) or error).strip().rstrip(".")
        raise Unavailable(f"The move has stopped: {cause}. Run it again, and it goes on from there.") from error
