"""One Iceberg transaction: schema changes, removed rows, added rows and a marker land together or not at all."""

from collections.abc import Callable, Collection, Iterable

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyiceberg.manifest import DataFile
from pyiceberg.schema import Schema
from pyiceberg.table import Table, TableProperties

from event_pipeline.lake.data_files import FILE_ID, describe, overlap, read
from event_pipeline.lake.errors import CommitConflict
from event_pipeline.lake.projection import arrow_schema, layout
from event_pipeline.lake.snapshots import PendingSnapshot
from event_pipeline.lake.table import LakeTable
from event_pipeline.lake.writer import TARGET_FILE_BYTES, DataWriter

Keep = Callable[[pa.RecordBatch], pa.Array]


class Commit:
    """Made by `Lake.begin`. Nothing is visible until `commit`."""

    def __init__(self, base: Table, schema: Schema) -> None:
        self._base = LakeTable(base)
        self._schema = schema
        self.base_marker = self._base.marker
        self.arrow_schema = arrow_schema(schema.fields)
        self._writers: list[DataWriter] = []
        self._added: dict[str, DataFile] = {}
        self._added_again: set[str] = set()
        # For each committed data file that is taken out, the new files that hold the rows it keeps.
        self._replaced: dict[DataFile, list[DataFile]] = {}
        self._is_open = True
        self._may_have_landed = False

    def writer(self) -> DataWriter:
        """A writer of files for `add`."""
        self._check_open()
        table = self._base.iceberg
        target = int(table.properties.get(TableProperties.WRITE_TARGET_FILE_SIZE_BYTES, TARGET_FILE_BYTES))
        self._writers.append(
            DataWriter(table.io, table.location_provider(), self._schema, table.spec().spec_id, target)
        )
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
        if paths := list(paths):
            held = {data_file.file_path for data_file in self._base.data_files()}
            for path in paths:
                if path in held:
                    self._added_again.add(path)
                else:
                    self._added[path] = self._describe(path)

    def remove_files(self, file_ids: Collection[int]) -> None:
        """Takes out the committed rows of these source files. Rows added in this commit stay."""
        self._check_open()
        if not file_ids:
            return
        sorted_ids = sorted(set(file_ids))
        unwanted = pa.array(sorted_ids, pa.int64())
        for data_file in self._base.data_files(sorted_ids):
            if overlap(data_file, self._schema, sorted_ids)[1]:
                doomed = data_file.record_count
            else:
                ids = self._base.read(data_file, [FILE_ID])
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
                for batch in read(self._base.iceberg.io, source, self._schema.fields):
                    writer.write(batch.filter(pc.fill_null(keep(batch), True)))
            kept = writer.close()
        except BaseException:
            writer.abort()
            raise
        if sum(file.record_count for file in kept) == sum(file.record_count for file in sources):
            writer.abort()
        else:
            self._replace(data_file, kept)

    def commit(self, marker: str) -> LakeTable:
        """Raises CommitConflict if the table has moved on. After other errors, the table's marker tells the outcome."""
        self._check_open()
        self._is_open = False
        removed = [file for file in self._replaced if file.file_path not in self._added_again]
        added = [*(kept for file in removed for kept in self._replaced[file]), *self._added.values()]
        pending = PendingSnapshot(self._base.iceberg, self._schema, added, removed, marker)
        self._may_have_landed = True
        try:
            return LakeTable(pending.publish())
        except CommitConflict:
            self._may_have_landed = False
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
            self._base.iceberg.io.delete(file.file_path)

    def _describe(self, path: str) -> DataFile:
        table = self._base.iceberg
        file = table.io.new_input(path)
        with file.open() as stream:
            footer = pq.read_metadata(stream)
        stored = layout(footer.schema.to_arrow_schema())
        # A commit that never landed may have given its new columns ids that now belong to others.
        for schema in (self._schema, *table.metadata.schemas):
            if layout(arrow_schema(schema.fields, with_ids=True)) == stored:
                return describe(path, len(file), footer, schema, table.spec().spec_id)
        raise CommitConflict(f"{path} was written for a schema that {self._base.name} never had. Write it again.")

    def _check_open(self) -> None:
        if not self._is_open:
            raise ValueError("The commit is over. Begin another.")
