"""What is kept of a loaded file to tell, without reading it, whether a later one may repeat its rows."""

from pydantic import ConfigDict, Field

from event_pipeline.frozen import Frozen


class RowSample(Frozen):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    rows: int
    basis: str = ""  # the headers and types behind the hashes. On another basis, a repeated row may hash otherwise.
    hashes: bytes = b""  # of some of its rows, eight bytes each
    ranges: dict[str, tuple[str, int, int]] = Field(default_factory=dict)  # by header key: kind, least and greatest
