"""Lists a server's folders, and turns their names, which are bytes, into text and back."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import asyncssh
from asyncssh.constants import FILEXFER_TYPE_DIRECTORY, FILEXFER_TYPE_REGULAR, FILEXFER_TYPE_UNKNOWN

from event_pipeline.settings.sftp import LOGIN_FOLDER
from event_pipeline.sources.listing import Listed, is_ignored
from event_pipeline.sources.scratch import Spool
from event_pipeline.sources.sftp.link import Link, Session, said, started

# Ends a loop on a server that shows its links as folders.
MAX_DEPTH = 32
_FOLDERS_AT_ONCE = 16
_LINKS_NAMED = 5
GONE = (asyncssh.SFTPNoSuchFile, asyncssh.SFTPNoSuchPath)


@dataclass
class Tree:
    files: Spool = field(default_factory=Spool)
    passed_over: dict[str, str] = field(default_factory=dict)  # why each of these folders was not read
    links: list[str] = field(default_factory=list)  # the first few
    link_count: int = 0

    def add_links(self, first: list[str], count: int) -> None:
        self.links += first[: _LINKS_NAMED - len(self.links)]
        self.link_count += count


async def walk(link: Link, root: str) -> Tree:
    """A lost connection repeats only the folders that were being read."""
    tree, prefix = Tree(), f"{root.rstrip('/')}/"
    status = await link.run(lambda session: session.ask(session.sftp.stat(on_server(root))))
    if status.type != FILEXFER_TYPE_DIRECTORY:
        return Tree(Spool([_listed(link, root, status, None)._replace(named=True)]))
    waiting = [root]

    async def entries(folder: str, session: Session) -> None:
        """Files go straight to the spool, where a second try's take the place of the first's."""
        others, folders = Tree(tree.files), []
        async for path, status in _entries(folder, session):
            first, *rest = path[len(prefix) :].split("/")
            if status.type == FILEXFER_TYPE_REGULAR:
                tree.files.extend([_listed(link, path, status, first if rest else None)])
            elif status.type != FILEXFER_TYPE_DIRECTORY:
                # A link could lead to another partner's folder, or round in a circle.
                others.add_links([path], 1)
            elif len(rest) < MAX_DEPTH:
                folders.append(path)
            else:
                tree.passed_over[path] = f"it is more than {MAX_DEPTH} folders deep"
        waiting.extend(folders)
        tree.add_links(others.links, others.link_count)

    async def read(folder: str) -> None:
        try:
            await link.run(partial(entries, folder))
        except asyncssh.SFTPError as error:
            if folder == root:
                raise
            if not isinstance(error, GONE):
                tree.passed_over[folder] = said(error)

    while waiting:
        reading = [started(read(waiting.pop())) for _ in range(min(len(waiting), _FOLDERS_AT_ONCE))]
        try:
            await asyncio.gather(*reading)
        finally:
            for task in reading:
                task.cancel()
    return tree


async def _entries(folder: str, session: Session) -> AsyncIterator[tuple[str, asyncssh.SFTPAttrs]]:
    names = session.sftp.scandir(on_server(folder))
    while entry := await session.ask(anext(names, None)):
        name, status = _as_text(bytes(entry.filename)), entry.attrs
        if not name or "/" in name or is_ignored(name):
            continue
        path = f"{folder.rstrip('/')}/{name}"
        # The protocol lets a listing leave any of these out.
        if status.type == FILEXFER_TYPE_UNKNOWN or status.size is None or status.mtime is None:
            with suppress(*GONE, asyncssh.SFTPPermissionDenied):
                status = await session.ask(session.sftp.lstat(on_server(path)))
        yield path, status


def _listed(link: Link, path: str, status: asyncssh.SFTPAttrs, folder: str | None) -> Listed:
    return Listed(link.account.uri + path, fingerprint_of(status), status.size or 0, status.mtime or 0, folder)


def fingerprint_of(status: asyncssh.SFTPAttrs) -> str:
    return f"{status.size}-{status.mtime}"


def _as_text(name: bytes) -> str:
    r"""A byte that is not valid UTF-8 is written as \xe4, and so is a backslash that would read as one."""
    return re.sub(rb"\\(?=x(?:5c|[89a-f][0-9a-f]))", rb"\\x5c", name).decode(errors="backslashreplace")


def on_server(path: str) -> bytes:
    if f"{path}/".startswith(f"{LOGIN_FOLDER}/"):
        path = path[len(LOGIN_FOLDER) + 1 :] or "."
    return re.sub(
        rb"\\x(5c|[89a-f][0-9a-f])", lambda found: bytes([int(found[1], 16)]), path.encode(errors="surrogateescape")
    )
