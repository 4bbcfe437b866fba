"""One Iceberg transaction: schema changes, removed rows, added rows and a marker land together or not at all."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyiceberg.manifest import DataFile
from pyiceberg.table import TableProperties

from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.arranged_writer import ArrangedWriter, sole_partition
from event_pipeline.iceberg.arrangement import Arranging, label
from event_pipeline.iceberg.data_files import FILE_ID, describe, overlap, read
from event_pipeline.iceberg.errors import CommitConflict
from event_pipeline.iceberg.foreign_values import ROW_KEY, ForeignValues, with_foreign_parts
from event_pipeline.iceberg.manifests import Merging, current_manifests, id_range
from event_pipeline.iceberg.marks import FOREIGN_WRITE
from event_pipeline.iceberg.projection import arrow_schema, layout
from event_pipeline.iceberg.snapshots import PendingSnapshot
from event_pipeline.iceberg.table import LakeTable
from event_pipeline.iceberg.trees import by_id
from event_pipeline.iceberg.writer import TARGET_FILE_BYTES, DataWriter

Keep = Callable[[pa.RecordBatch], pa.Array]


@dataclass(frozen=True)
class Rules:
    """What every commit asks of those who know the ledger."""

    expired: Callable[[LakeTable], Collection[int]] = lambda table: ()
    # Raises if these files' rows may not be written afresh.
    check_rebuild: Callable[[LakeTable, Collection[int]], None] = lambda table, file_ids: None


class Commit:
    """Made by `Lake.begin`. Nothing is visible until `commit`."""

    def __init__(self, base: LakeTable, arranging: Arranging, properties: dict[str, str], rules: Rules) -> None:
        """`properties` describe the arranging's schema."""
        self.base = base
        self.arranging, self.properties, self._rules = arranging, properties, rules
        self._schema = arranging.schema
        self._after = base.as_if(properties, arranging.schema)
        self.target_file_bytes = int(
            base.iceberg.properties.get(TableProperties.WRITE_TARGET_FILE_SIZE_BYTES, TARGET_FILE_BYTES)
        )
        self.base_marker = self.base.marker
        self.arrow_schema = self._after.arrow_schema
        self._removed_ids: set[int] = set()
        self._writers: list[DataWriter] = []
        self._added: dict[str, DataFile] = {}
        self._added_again: set[str] = set()
        # For each committed data file that is taken out, the new files that hold the rows it keeps.
        self._replaced: dict[DataFile, list[DataFile]] = {}
        self._is_open = True
        self._may_have_landed = False

    def stored(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """The committed rows, as the new schema shows them."""
        fields = [self._after.schema.find_field(name) for name in names]
        for data_file in self.base.data_files():
            yield from self.base.read_as(data_file, fields)

    def writer(self, *, sort: bool = False) -> DataWriter:
        """A writer of files for `add`, each within one partition."""
        self._check_open()
        table, arranging = self.base.iceberg, self.arranging
        locations = table.location_provider()

        def plain() -> DataWriter:
            return DataWriter(
                table.io, locations, self._schema, arranging.spec.spec_id, self.target_file_bytes, codec=arranging.codec
            )

        is_plain = arranging.spec.is_unpartitioned() and (arranging.order.is_unsorted or not sort)
        self._writers.append(plain() if is_plain else cast(DataWriter, ArrangedWriter(plain, arranging, sort)))
        return self._writers[-1]

    def add(self, data_files: Iterable[DataFile]) -> None:
        self._check_open()
        own = {path for writer in self._writers for path in writer.paths}
        files = {data_file.file_path: data_file for data_file in data_files}
        self.add_paths([path for path in files if path not in own])
        self._added |= {path: data_file for path, data_file in files.items() if path in own}
        self._check_rebuilt()

    def add_paths(self, paths: Iterable[str]) -> None:
        """Adds files that a writer of another commit finished. One that the table already holds stays, whole."""
        self._check_open()
        if described := [self._describe(path) for path in paths]:
            ids = [found[0] for data_file in described if (found := id_range(data_file, self._schema))]
            held = {each.file_path for each in self.base.data_files(ids if len(ids) == len(described) else None)}
            for data_file in described:
                if data_file.file_path in held:
                    self._added_again.add(data_file.file_path)
                else:
                    self._added[data_file.file_path] = self._placed(data_file)

    def remove_files(self, file_ids: Collection[int]) -> None:
        """Takes out the committed rows of these source files. Rows added in this commit stay."""
        self._check_open()
        if not file_ids:
            return
        sorted_ids = sorted(set(file_ids))
        unwanted = pa.array(sorted_ids, pa.int64())
        self._removed_ids.update(sorted_ids)
        for data_file in self.base.data_files(sorted_ids):
            if self._replaced.get(data_file) == []:
                continue
            if overlap(data_file, self._schema, sorted_ids)[1]:
                doomed = data_file.record_count
            else:
                # Rows that another engine has deleted count too: their values are still in the file.
                ids = self._column(data_file, FILE_ID).chunks
                doomed = sum(pc.is_in(chunk, unwanted).true_count for chunk in ids)
            if doomed == data_file.record_count:
                self._replace(data_file, [])
            elif doomed:
                self.rewrite(data_file, lambda batch: pc.invert(pc.is_in(batch[FILE_ID], unwanted)))

    def rewrite(self, data_file: DataFile, keep: Keep) -> None:
        """Takes out the rows of a committed data file for which `keep`, given batches as stored, says false."""
        writer = self.writer()
        sources = self._replaced.get(data_file, [data_file])
        try:
            for source in sources:
                for batch in self.base.read_as(source, self._schema.fields):
                    writer.write(batch.filter(pc.fill_null(keep(batch), True)))
            kept = writer.close()
        except BaseException:
            writer.abort()
            raise
        if sum(file.record_count for file in kept) == sum(file.record_count for file in sources):
            writer.abort()
        else:
            self._replace(data_file, kept)

    def discard(self, data_file: DataFile) -> None:
        """Takes a committed data file out unread."""
        self._replace(data_file, [])

    def compact(self, data_files: Sequence[DataFile]) -> list[DataFile]:
        """Writes these committed files' rows again, partitioned and sorted, for `commit_upkeep`."""
        writer = self.writer(sort=True)
        for data_file in data_files:
            for batch in self.base.read_as(data_file, self._schema.fields):
                writer.write(batch)
        written, deletes = writer.close(), self.base.deletes()
        deleted = sum(len(deletes[path].places_in(path)) for path in deletes.keys() & {f.file_path for f in data_files})
        if sum(file.record_count for file in written) + deleted != sum(file.record_count for file in data_files):
            raise PipelineError(
                f"Data files of {self.base.name} do not hold the rows that its metadata counts, so they were not "
                "compacted. Run `event-pipeline verify --deep`."
            )
        self._replaced |= {data_file: [] for data_file in data_files}
        self._added |= {data_file.file_path: data_file for data_file in written}
        return written

    def commit(self, marker: str) -> LakeTable:
        """Raises CommitConflict if the table has moved on. After other errors, the table's marker tells the outcome."""
        self._check_open()
        self._check_rebuilt()
        self._keep_foreign_values()
        return self._publish(marker, "alike", is_upkeep=False)

    def commit_upkeep(self, merging: Merging = "small") -> LakeTable:
        """A `replace` snapshot of the same rows under the same marker, with manifests merged."""
        return self._publish(self.base_marker, merging, is_upkeep=True)

    def apply_deletes(self) -> None:
        """Writes again each data file that has deleted rows, so that the commit leaves no delete file."""
        deletes = self.base.deletes()
        for data_file in self.base.data_files() if deletes else ():
            if data_file.file_path in deletes and data_file not in self._replaced:
                self.compact([data_file])

    def _check_rebuilt(self) -> None:
        """A file is rebuilt when a commit both takes its rows out and adds some."""
        rebuilt = set[int]()
        for data_file in self._added.values() if self._removed_ids else ():
            low, high = id_range(data_file, self._schema) or (0, -1)
            ids = [low] if low == high else self._column(data_file, FILE_ID).unique().to_pylist()
            rebuilt |= self._removed_ids.intersection(ids)
        if unchecked := rebuilt - self.base.files_to_rebuild:
            self._rules.check_rebuild(self.base, unchecked)
        self._removed_ids -= rebuilt

    def _keep_foreign_values(self) -> None:
        own_ids = by_id(self._after.own_schema.fields).keys()
        if not (self._added and (foreign := with_foreign_parts(self._schema.fields, own_ids))):
            return
        fields, io = [self._schema.find_field(ROW_KEY), *foreign], self.base.iceberg.io
        outgoing = (batch for data_file in self._replaced for batch in self.base.read_as(data_file, fields))
        values = ForeignValues.of(outgoing, foreign, own_ids)
        ours = {path for writer in self._writers for path in writer.paths}
        for path, data_file in list(self._added.items()) if values else ():
            if wanted := values.among(self._column(data_file, ROW_KEY)):
                writer = self.writer()
                for batch in wanted.put_into(read(io, path, self._schema.fields)):
                    writer.write(batch)
                del self._added[path]
                self._added |= {each.file_path: each for each in writer.close()}
                if path in ours:
                    io.delete(path)

    def _column(self, data_file: DataFile, name: str) -> pa.ChunkedArray:
        batches = read(self.base.iceberg.io, data_file.file_path, [self._schema.find_field(name)])
        return pa.chunked_array([batch[name] for batch in batches], pa.int64())

    def _drops_deletes(self, is_upkeep: bool) -> bool:
        """True once no delete file applies to a data file that stays."""
        if not self.base.has_delete_files():
            return False
        specs = {manifest.partition_spec_id for manifest in current_manifests(self.base.iceberg)}
        if any(self.arranging.surviving(spec_id).spec_id != spec_id for spec_id in specs):
            # A data file that moves to another spec would be out of its delete files' reach.
            self.apply_deletes()
        gone = {data_file.file_path for data_file in self._replaced} - self._added_again
        # A plain append does not pay for reading the delete files.
        return bool(gone or is_upkeep) and self.base.deletes().keys() <= gone

    def _publish(self, marker: str | None, merging: Merging, is_upkeep: bool) -> LakeTable:
        self._check_open()
        drops_deletes = self._drops_deletes(is_upkeep)
        self._is_open = False
        removed = [file for file in self._replaced if file.file_path not in self._added_again]
        added = [*(kept for file in removed for kept in self._replaced[file]), *self._added.values()]
        pending = PendingSnapshot(
            self.base.iceberg,
            self.arranging,
            added,
            removed,
            marker,
            properties=self.properties | ({FOREIGN_WRITE: found} if (found := self.base.foreign_write) else {}),
            expired=self._rules.expired(self.base),
            merging=merging,
            is_upkeep=is_upkeep,
            drops_deletes=drops_deletes,
        )
        self._may_have_landed = True
        try:
            return LakeTable(pending.publish())
        except CommitConflict:
            # A client that retries is refused by its own first try, and an unchanged marker cannot tell.
            self._may_have_landed = is_upkeep
            raise

    def abandon(self) -> None:
        """Deletes the files that this commit wrote, unless it has or may have landed."""
        self._is_open = False
        if not self._may_have_landed:
            for writer in self._writers:
                writer.abort()

    def _replace(self, data_file: DataFile, kept: list[DataFile]) -> None:
        superseded = self._replaced.get(data_file, [])
        self._replaced[data_file] = kept
        for file in superseded:
            self.base.iceberg.io.delete(file.file_path)

    def _describe(self, path: str) -> DataFile:
        table = self.base.iceberg
        file = table.io.new_input(path)
        with file.open() as stream:
            footer = pq.read_metadata(stream)
        stored = layout(footer.schema.to_arrow_schema())
        # A commit that never landed may have given its new columns ids that now belong to others.
        for schema in (self._schema, *table.metadata.schemas):
            if layout(arrow_schema(schema.fields, with_ids=True)) == stored:
                return describe(path, len(file), footer, schema, table.spec().spec_id)
        raise CommitConflict(f"{path} was written for a schema that {self.base.name} never had. Write it again.")

    def _placed(self, data_file: DataFile) -> DataFile:
        """In its partition, if all its rows have the same. Otherwise it is unpartitioned until it is compacted."""
        arranging, found = self.arranging, set()
        if columns := arranging.partition_columns():
            for batch in read(self.base.iceberg.io, data_file.file_path, columns):
                found.add(sole_partition(arranging.partition_values(batch)))
                if len(found) > 1 or None in found:
                    break
        if len(found) == 1 and (partition := found.pop()) and arranging.admits(partition):
            return label(data_file, arranging.spec, partition)
        return label(data_file, arranging.unpartitioned(), ())

    def _check_open(self) -> None:
        if not self._is_open:
            raise ValueError("The commit is over. Begin another.")
