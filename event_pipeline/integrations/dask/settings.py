"""The `workers` section of the settings."""

from pydantic import Field, field_validator

from event_pipeline.frozen import Frozen


class WorkerSettings(Frozen):
    scheduler: str  # Dask's
    # A smaller file costs more to send than to load, and would make a tiny data file of its own.
    min_file_bytes: int = Field(2**20, ge=0)
    wait_seconds: float = Field(30, gt=0)  # for the scheduler to answer, and for it to have a worker

    @field_validator("scheduler")
    @classmethod
    def _is_address(cls, address: str) -> str:
        scheme, _, place = address.partition("://")
        host, _, port = place.rpartition(":")
        if scheme not in ("tcp", "tls") or not host or not port.isdecimal():
            raise ValueError("it should be tcp://HOST:PORT or tls://HOST:PORT")
        return address
