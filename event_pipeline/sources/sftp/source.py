"""A folder or a file on an SFTP server.

A server shows a file from its first byte on, and its clock may be wrong. So a file counts as finished once it has been
seen with the same size and time twice, far enough apart by our own clock.
"""

import asyncio
import hashlib
import io
import logging
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Thread
from typing import IO, Any, TypeVar

import asyncssh

from event_pipeline.errors import few_of
from event_pipeline.settings.sftp import Account, Address, SftpSettings
from event_pipeline.sources.listing import Finding, Listed, SourceUnavailable
from event_pipeline.sources.pages import Pages, Shelf
from event_pipeline.sources.sftp.download import Download
from event_pipeline.sources.sftp.folders import GONE, Tree, on_server, walk
from event_pipeline.sources.sftp.link import Link, Session, said

CHECK_SECONDS = 45
LISTING_SECONDS = 900
LONGEST_WAIT_SECONDS = 5  # of somebody at a terminal, between two looks

T = TypeVar("T")
_log = logging.getLogger(__name__)


class Sftp:
    """Every server's connections. The library is asynchronous, so they live on a thread of their own."""

    def __init__(self, settings: SftpSettings, home: Path) -> None:
        self._settings, self._home = settings, home
        self._links: dict[Account, Link] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, name="sftp", daemon=True)
        self._thread.start()

    def at(self, address: Address) -> "SftpSource":
        account = address.account
        link = self._links.setdefault(account, Link(account, self._settings.of(account), self._home))
        return SftpSource(self, link, address)

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        if self._loop.is_closed():
            work.close()
            raise SourceUnavailable("the connection was closed, since the pipeline is stopping.")
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def close(self) -> None:
        self.wait_for(self._hang_up())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _hang_up(self) -> None:
        await asyncio.gather(*(link.close() for link in self._links.values()))
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others, timeout=1)


class SftpSource:
    def __init__(self, client: Sftp, link: Link, address: Address) -> None:
        self._client, self._link, self._path, self._uri = client, link, address.path, address.uri

    def list(self, quiet_seconds: float = 0) -> Iterator[Listed]:
        """What is there now, finished or not."""
        yield from self._tree(LISTING_SECONDS).files

    def finished(self) -> Sequence[Listed]:
        tree = self._tree(LISTING_SECONDS)
        self._warn_of_folders(tree)
        first = [*tree.files]
        if not (first and (wait := min(self._link.settings.quiet_seconds, LONGEST_WAIT_SECONDS))):
            return first
        time.sleep(wait)
        before, now = set(first), [*self._tree(LISTING_SECONDS).files]
        if changing := [item.uri for item in now if item not in before]:
            _log.warning("Left alone, as still being uploaded: %s.", few_of(changing))
        return [item for item in now if item in before]

    def settled(self, pages: Pages, choose: Callable[[Iterable[Listed]], Iterable[Listed]]) -> Iterator[Listed]:
        """The pages say when each version that still waits was first seen. They hold no names."""
        earlier, waiting = Shelf(pages, "seen"), Shelf(pages, "seen", start_empty=True)
        # A slow listing must not count as quiet time: it lies between the end of one and the start of another.
        began, tree, ended = time.time(), self._tree(LISTING_SECONDS), time.time()
        self._warn_of_folders(tree)
        quiet = self._link.settings.quiet_seconds
        for item in choose(tree.files):
            key = hashlib.sha256(f"{item.fingerprint} {item.uri}".encode()).hexdigest()[:20]
            if not quiet or began - (since := min(earlier.get(key) or ended, ended)) >= quiet:
                yield item
            else:
                waiting.put(key, since)
        waiting.save()

    @contextmanager
    def open(self, fingerprint: str) -> Iterator[IO[bytes]]:
        download = Download(self._link, self._path, fingerprint)

        def next_block() -> bytes:
            with _explained("it cannot be fetched"):
                return self._client.wait_for(download.next_block())

        try:
            with io.BufferedReader(_Blocks(next_block)) as stream:
                yield stream
        finally:
            self._client.wait_for(download.close())

    def check(self) -> Iterator[Finding]:
        try:
            tree = self._tree(CHECK_SECONDS)
        except SourceUnavailable as error:
            yield Finding(f"list {self._uri}", str(error))
            return
        folders = few_of(f"{path} ({why})" for path, why in tree.passed_over.items())
        notes = [f"These folders cannot be read, so their files do not arrive: {folders}."] if folders else []
        if tree.links:
            more = f" and {left:,} more" if (left := tree.link_count - len(tree.links)) else ""
            notes.append(f"These are links or special files, and are left alone: {few_of(tree.links)}{more}.")
        first = next((item for item in tree.files if item.size), None)
        yield Finding(
            f"list {self._uri}" + ("" if first else " (it has no file to try reading)"), note=" ".join(notes) or None
        )
        if first:
            path = on_server(first.uri.removeprefix(self._link.account.uri))

            async def read_a_byte(session: Session) -> None:
                async with session.sftp.open(path, "rb") as file:
                    await file.read(1)

            try:
                with _explained(f"{first.uri} cannot be fetched"):
                    self._client.wait_for(self._link.run(read_a_byte))
                yield Finding(f"read a file in {self._uri}")
            except SourceUnavailable as error:
                yield Finding(f"read a file in {self._uri}", str(error))

    def _tree(self, seconds: float) -> Tree:
        self._link.wake()
        with _explained(f"{self._uri} cannot be listed"):
            try:
                return self._client.wait_for(asyncio.wait_for(walk(self._link, self._path), seconds))
            except TimeoutError:
                raise SourceUnavailable(
                    f"that took more than {seconds:g} s. Check the server, or watch a folder that holds less."
                ) from None
            except GONE as error:
                raise SourceUnavailable(
                    f"{said(error)}. Check the path. It starts at the server's root, or with /~/ at the login folder."
                ) from None

    def _warn_of_folders(self, tree: Tree) -> None:
        for path, why in tree.passed_over.items():
            _log.warning("%r cannot be listed, so its files do not arrive: %s.", self._link.account.uri + path, why)


class _Blocks(io.RawIOBase):
    def __init__(self, next_block: Callable[[], bytes]) -> None:
        self._next_block, self._rest = next_block, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._rest or memoryview(self._next_block())
        count = min(len(buffer), len(block))
        buffer[:count], self._rest = block[:count], block[count:]
        return count


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except asyncssh.SFTPPermissionDenied as error:
        raise SourceUnavailable(f"{what}: {said(error)}. Ask the server's owner to let this user read it.") from None
    except asyncssh.SFTPError as error:
        raise SourceUnavailable(f"{what}: the server says: {said(error)}.") from None
    except SourceUnavailable as error:
        raise SourceUnavailable(f"{what}: {error}") from None
