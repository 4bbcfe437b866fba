"""Documents all give the same columns, so their table, mapping and types are known and not inferred."""

from event_pipeline.archive.local import Archive
from event_pipeline.integrations.search.settings import passages_table
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.matching.columns import ColumnMatch, Match
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.mapping import layout_of
from event_pipeline.plans.plan import Suggestion
from event_pipeline.plans.state import TableState
from event_pipeline.schema.formats import FileFormat
from event_pipeline.schema.types import TEXT, parse_type
from event_pipeline.settings import Settings

_COLUMNS = {
    "page": (parse_type("long"), "The page or slide, from 1. Null where the format has no pages."),
    "section": (TEXT, "The nearest heading or bookmark above the passage, or the slide's title."),
    "text": (TEXT, "The passage. Null for a page with no text."),
}
_LAYOUT = layout_of(tuple(_COLUMNS))


def is_document(archive: Archive, settings: Settings, file: FileRecord) -> bool:
    """Whether a reader gave its records, and they are passages."""
    if file.layout != _LAYOUT:
        return False
    from event_pipeline.core.read.reader_processors import with_reader

    return with_reader(archive, settings, file, FileFormat()).reader is not None


class Passages:
    def __init__(self, settings: Settings) -> None:
        self.table = passages_table(settings)

    def suggestion(self, table: TableState) -> Suggestion:
        """A column that has been renamed is still known by its header."""
        columns = []
        for header in _COLUMNS:
            target = _column_of(header, table)
            why = ("Every document has this column.",)
            columns.append(
                ColumnMatch(
                    source=header, decision="map" if target else "new", target=target, confidence=1, evidence=why
                )
            )
        return Suggestion(
            match=Match(columns=tuple(columns), related=True, share=1, coverage=1),
            docs={header: doc for header, (_, doc) in _COLUMNS.items()},
            table_doc="Passages of documents, in reading order.",
        )

    def edits(self, table: TableState) -> Edits:
        types = {
            header: table.types.get(_column_of(header, table) or "", kind) for header, (kind, _) in _COLUMNS.items()
        }
        return Edits(types=types)


def _column_of(header: str, table: TableState) -> str | None:
    return next((column for column, known in table.headers.items() if header in (column, *known)), None)
