"""Lets other processes write a commit's data files. They get no catalog and no credentials."""

import pickle
from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from typing import Any, cast
from uuid import uuid4

from pyarrow.fs import FileSelector, FileSystem, FileType
from pyiceberg.io import load_file_io
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.manifest import DataFile
from pyiceberg.table import Table, TableProperties

from event_pipeline.iceberg.commit import Commit, Rules
from event_pipeline.iceberg.storage import local_path
from event_pipeline.iceberg.table import LakeTable

# They say where the storage is. Who may use it is for each process's own environment to say.
_SHARED_PROPERTIES = (
    "py-io-impl",
    "client.region",
    "s3.region",
    "s3.resolve-region",
    "s3.endpoint",
    "s3.force-virtual-addressing",
    "s3.connect-timeout",
    "s3.request-timeout",
)


class Delegation:
    """All attempts write to one new folder, so that whatever is not kept can be found, whoever died."""

    def __init__(self, commit: Commit) -> None:
        self._table = table = commit.base.iceberg
        self.location = f"{table.location_provider().data_path}/{uuid4().hex}"
        self.paths: list[str] = []
        properties = {**table.properties, TableProperties.WRITE_DATA_PATH: self.location}
        no_history: dict[str, Any] = {"snapshots": [], "snapshot_log": [], "metadata_log": [], "refs": {}}
        metadata = table.metadata.model_copy(
            update={"properties": properties, "current_snapshot_id": None, **no_history}
        )
        shared = {name: table.io.properties[name] for name in _SHARED_PROPERTIES if name in table.io.properties}
        bare = Table(table.name(), metadata, "", load_file_io(shared, self.location), cast(Any, None))
        arranging = copy(commit.arranging)
        arranging._base = metadata
        self.warrant = pickle.dumps((bare, arranging, commit.properties))
        # The commit takes these files for its own: it trusts their descriptions, and deletes them if it is abandoned.
        commit._writers.append(cast(Any, self))

    def keep(self, data_files: Iterable[DataFile]) -> None:
        self.paths += [data_file.file_path for data_file in data_files]

    def sweep(self) -> list[str]:
        """Delete all that was not kept. Returns the kept files that this process cannot see."""
        storage, root = self._storage()
        unseen = {path.rpartition("/")[2]: path for path in self.paths}
        for file in storage.get_file_info(FileSelector(root, allow_not_found=True, recursive=True)):
            if file.type == FileType.File and not unseen.pop(file.base_name, None):
                storage.delete_file(file.path)
        return list(unseen.values())

    def abort(self) -> None:
        self.paths = []
        with suppress(OSError):
            self.sweep()

    def _storage(self) -> tuple[FileSystem, str]:
        given = self._table.io
        io = given if isinstance(given, PyArrowFileIO) else PyArrowFileIO(given.properties)
        local = local_path(self.location)
        scheme, host, root = ("file", "", str(local)) if local else io.parse_location(self.location, io.properties)
        return io.fs_by_scheme(scheme, host), root


def delegated(warrant: bytes) -> Commit:
    """A commit that can only hand out writers."""
    table, arranging, properties = pickle.loads(warrant)
    return Commit(LakeTable(table), arranging, properties, Rules())
