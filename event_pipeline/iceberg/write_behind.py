"""Stores an encoder's bytes on another thread, since encoding is the slowest step of loading a typed file."""

from concurrent.futures import Future, ThreadPoolExecutor

from pyiceberg.io import OutputStream


class WriteBehind:
    """One write is under way at a time. Only `check` and `finish` raise, since Parquet's writer would hide the kind."""

    closed = False

    def __init__(self, stream: OutputStream) -> None:
        self._stream, self._size = stream, 0
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="storage")
        self._writing: Future[int] | None = None

    def write(self, data: bytes) -> None:
        self._size += len(data)
        if not (self._writing and self._writing.exception()):
            self._writing = self._thread.submit(self._stream.write, data)

    def tell(self) -> int:
        return self._size

    def check(self) -> None:
        """Raises what a write has met so far."""
        if self._writing and self._writing.done():
            self._writing.result()

    def flush(self) -> None:
        """The bytes are of no use to anybody before `finish`."""

    def close(self) -> None:
        self.closed = True

    def finish(self) -> None:
        with self._stream:
            self._thread.shutdown()
            self.check()
