"""What a full pass over a file has shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from event_pipeline.plans.derivations import Derivation, NestedPath
from event_pipeline.readers.rows import Reader
from event_pipeline.schema.formats import EDITION
from event_pipeline.schema.names import header_key
from event_pipeline.values.profile import ColumnProfile


@dataclass(frozen=True)
class FileProfile:
    reader: Reader
    path: str
    columns: Mapping[str, ColumnProfile]  # by header key: the headers, and what is derived from them
    derived: Mapping[str, Derivation]  # by the label that stands in for a header
    rows: int  # all that were read, bad ones too
    bad_rows: int  # those that count toward holding the file
    edition: int = EDITION
    filtered: int = 0  # the rows that transforms leave out, which are not among `rows`

    @property
    def headers(self) -> Sequence[str]:
        return self.reader.headers

    def of(self, source: str) -> ColumnProfile:
        return self.columns[header_key(source)]

    def derivation(self, source: str) -> Derivation | None:
        return self._derived_by_key.get(header_key(source))

    def paths_into(self, header: str) -> dict[str, NestedPath]:
        """Those that lead to a value."""
        paths = {label: path for label, path in self.derived.items() if isinstance(path, NestedPath)}
        key = header_key(header)
        return {
            label: path for label, path in paths.items() if header_key(path.header) == key and self.of(label).filled
        }

    @cached_property
    def _derived_by_key(self) -> dict[str, Derivation]:
        return {header_key(label): derived for label, derived in self.derived.items()}
