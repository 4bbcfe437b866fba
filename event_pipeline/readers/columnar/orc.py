"""Opens ORC."""

from pathlib import Path

import pyarrow as pa

from event_pipeline.readers.columnar.reader import Batches, ColumnarReader, damage_named, decode_names
from event_pipeline.readers.columnar.sizes import allowed_at_once
from event_pipeline.readers.rows import Reader
from event_pipeline.schema.formats import FileFormat, Limits


def open_orc(path: Path, file_format: FileFormat, limits: Limits) -> Reader:
    from pyarrow.orc import ORCFile

    from event_pipeline.readers.columnar.orc_batches import Stripes

    with damage_named("ORC", lambda: "in its footer"), pa.OSFile(str(path)) as source:
        schema, file_size = ORCFile(source).schema, source.size()
        decode_names(schema)

    def batches() -> Batches:
        with pa.OSFile(str(path)) as source:
            file, stripes = ORCFile(source), Stripes(source, allowed_at_once(file_size, limits))
            for number in range(file.nstripes):
                yield from ((batch, {}) for batch in file.iter_batches(stripes.batch_size(number), [number]))

    return ColumnarReader("ORC", schema, batches, file_size, file_format, limits)
