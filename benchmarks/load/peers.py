"""Other ways into an Iceberg table, which check and archive nothing: peers.py append|dlt FILE FOLDER."""

import sys


def append(path: str, folder: str) -> None:
    """The whole file in memory, and one pyiceberg call."""
    from pyiceberg.catalog.sql import SqlCatalog

    if path.endswith(".parquet"):
        from pyarrow import parquet

        rows = parquet.read_table(path)
    elif path.endswith(".jsonl"):
        from pyarrow import json

        rows = json.read_json(path)
    elif path.endswith(".xlsx"):
        import pyarrow as pa
        from python_calamine import CalamineWorkbook

        header, *cells = CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()
        rows = pa.table({name: [row[at] for row in cells] for at, name in enumerate(header)})
    else:
        from pyarrow import csv

        rows = csv.read_csv(path, parse_options=csv.ParseOptions(newlines_in_values=True))
    catalog = SqlCatalog("peer", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}")
    catalog.create_namespace("bench")
    catalog.create_table("bench.rows", rows.schema).append(rows)


def with_dlt(path: str, folder: str) -> None:
    """Its Arrow path, which is its fastest."""
    import dlt
    from pyarrow import csv, json, parquet

    @dlt.resource(name="rows", table_format="iceberg")
    def batches():
        if path.endswith(".parquet"):
            yield from parquet.ParquetFile(path).iter_batches()
        elif path.endswith(".jsonl"):
            yield from json.open_json(path, json.ReadOptions(block_size=4 << 20))
        else:
            options = csv.ReadOptions(block_size=4 << 20), csv.ParseOptions(newlines_in_values=True)
            yield from csv.open_csv(path, *options)

    destination = dlt.destinations.filesystem(f"file://{folder}/lake")
    dlt.pipeline("peer", pipelines_dir=f"{folder}/work", destination=destination, dataset_name="bench").run(batches)


if __name__ == "__main__":
    {"append": append, "dlt": with_dlt}[sys.argv[1]](*sys.argv[2:])
