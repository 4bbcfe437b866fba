"""One Iceberg transaction: schema changes, removed rows, added rows and a marker land together or not at all."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import cast

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyiceberg.manifest import DataFile
from pyiceberg.table import Table, TableProperties

from event_pipeline.errors import PipelineError
from event_pipeline.lake.arranged_writer import ArrangedWriter, sole_partition
from event_pipeline.lake.arranging import Arranging, label
from event_pipeline.lake.data_files import FILE_ID, describe, overlap, read
from event_pipeline.lake.errors import CommitConflict
from event_pipeline.lake.manifests import id_range
from event_pipeline.lake.projection import arrow_schema, layout
from event_pipeline.lake.snapshots import PendingSnapshot
from event_pipeline.lake.table import LakeTable
from event_pipeline.lake.writer import TARGET_FILE_BYTES, DataWriter

Keep = Callable[[pa.RecordBatch], pa.Array]


class Commit:
    """Made by `Lake.begin`. Nothing is visible until `commit`."""

    def __init__(self, base: Table, arranging: Arranging, expired: Callable[[LakeTable], Collection[int]]) -> None:
        self.base = LakeTable(base)
        self.arranging, self._expired = arranging, expired
        self._schema = schema = arranging.schema
        self.target_file_bytes = int(
            base.properties.get(TableProperties.WRITE_TARGET_FILE_SIZE_BYTES, TARGET_FILE_BYTES)
        )
        self.base_marker = self.base.marker
        self.arrow_schema = arrow_schema(schema.fields)
        self._writers: list[DataWriter] = []
        self._added: dict[str, DataFile] = {}
        self._added_again: set[str] = set()
        # For each committed data file that is taken out, the new files that hold the rows it keeps.
        self._replaced: dict[DataFile, list[DataFile]] = {}
        self._is_open = True
        self._may_have_landed = False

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
        for data_file in self.base.data_files(sorted_ids):
            if overlap(data_file, self._schema, sorted_ids)[1]:
                doomed = data_file.record_count
            else:
                ids = self.base.read(data_file, [FILE_ID])
                doomed = sum(pc.is_in(batch[FILE_ID], unwanted).true_count for batch in ids)
            if doomed == data_file.record_count:
                self._replace(data_file, [])
            elif doomed:
                self.rewrite(data_file, lambda batch: pc.invert(pc.is_in(batch[FILE_ID], unwanted)))

    def rewrite(self, data_file: DataFile, keep: Keep) -> None:
        """Takes out the rows of a committed data file for which `keep`, given batches in the new schema, says false."""
        writer = self.writer()
        sources = self._replaced.get(data_file, [data_file])
        try:
            for source in sources:
                for batch in read(self.base.iceberg.io, source, self._schema.fields):
                    writer.write(batch.filter(pc.fill_null(keep(batch), True)))
            kept = writer.close()
        except BaseException:
            writer.abort()
            raise
        if sum(file.record_count for file in kept) == sum(file.record_count for file in sources):
            writer.abort()
        else:
            self._replace(data_file, kept)

    def compact(self, data_files: Sequence[DataFile]) -> list[DataFile]:
        """Writes these committed files' rows again, partitioned and sorted, for `commit_upkeep`."""
        writer = self.writer(sort=True)
        for data_file in data_files:
            for batch in self.base.read(data_file):
                writer.write(batch)
        written = writer.close()
        if sum(file.record_count for file in written) != sum(file.record_count for file in data_files):
            raise PipelineError(
                f"Data files of {self.base.name} do not hold the rows that its metadata counts, so they were not "
                "compacted. Run `event-pipeline verify --deep`."
            )
        self._replaced |= {data_file: [] for data_file in data_files}
        self._added |= {data_file.file_path: data_file for data_file in written}
        return written

    def commit(self, marker: str) -> LakeTable:
        """Raises CommitConflict if the table has moved on. After other errors, the table's marker tells the outcome."""
        return self._publish(marker, is_upkeep=False)

    def commit_upkeep(self) -> LakeTable:
        """A `replace` snapshot of the same rows under the same marker, with small manifests merged."""
        return self._publish(self.base_marker, is_upkeep=True)

    def _publish(self, marker: str | None, is_upkeep: bool) -> LakeTable:
        self._check_open()
        self._is_open = False
        removed = [file for file in self._replaced if file.file_path not in self._added_again]
        added = [*(kept for file in removed for kept in self._replaced[file]), *self._added.values()]
        pending = PendingSnapshot(
            self.base.iceberg,
            self.arranging,
            added,
            removed,
            marker,
            expired=self._expired(self.base),
            merging="small" if is_upkeep else "alike",
            is_upkeep=is_upkeep,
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
            for batch in read(self.base.iceberg.io, data_file, columns):
                found.add(sole_partition(arranging.partition_values(batch)))
                if len(found) > 1 or None in found:
                    break
        if len(found) == 1 and (partition := found.pop()) and arranging.admits(partition):
            return label(data_file, arranging.spec, partition)
        return label(data_file, arranging.unpartitioned(), ())

    def _check_open(self) -> None:
        if not self._is_open:
            raise ValueError("The commit is over. Begin another.")
