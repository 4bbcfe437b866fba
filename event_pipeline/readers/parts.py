"""Splits an archived file into the parts that are each read as one table: members of containers, and sheets."""

import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol
from zipfile import ZipFile, is_zipfile

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.archives import containers, pgp
from event_pipeline.readers.archives.containers import HEAD_BYTES, Metered, container_kind, damage_named
from event_pipeline.readers.archives.expansion import Allowance, PastLimit
from event_pipeline.readers.spreadsheets.workbooks import is_workbook, sheets_to_read
from event_pipeline.schema.formats import FileFormat, Limits

DEEPEST = 4  # containers within containers; a compressed tar counts once
_CLUTTER = re.compile(r"\.[^.].*|__MACOSX|~\$.*|Thumbs\.db|desktop\.ini", re.DOTALL)


class Blobs(Protocol):
    def store(self, stream: IO[bytes], listed_size: int, max_bytes: int) -> str: ...

    def path(self, content: str) -> Path: ...

    def spool(self) -> IO[bytes]: ...

    def scratch(self) -> AbstractContextManager[Any]: ...

    def adopt(self, scratch: Any, contents: Collection[str]) -> None: ...


@dataclass(frozen=True)
class Part:
    content: str | None  # None if the member could not be unpacked
    size: int
    member: str | None = None  # its path inside the file, which is only ever a name
    sheet: str | None = None
    fault: str | None = None


def parts_of(
    content: str, name: str, blobs: Blobs, file_format: FileFormat, limits: Limits, opener: pgp.Opener | None = None
) -> list[Part]:
    """`name` is what the partner called the file, and decides nothing. Raises UnreadableFile.

    Without an opener, a PGP file is a part as it stands.
    """
    path = blobs.path(content)
    return _Unpacking(blobs, file_format, limits, path.stat().st_size, opener).whole(content, path)


class _Unpacking:
    """Of one file, whose members at every depth share its limits."""

    def __init__(
        self, blobs: Blobs, file_format: FileFormat, limits: Limits, size: int, opener: pgp.Opener | None
    ) -> None:
        self._blobs, self._format, self._limits = blobs, file_format, limits
        self._allowance = Allowance(size, limits, "file_bytes")
        self._entries = 0
        self._names: Counter[str] = Counter()
        self._opener, self._cleanup = opener, ExitStack()
        self._scratch: Any = None

    def whole(self, content: str, path: Path) -> list[Part]:
        """Of what PGP hid, only the parts are kept. The ledger names those, so erasing them takes no key."""
        lasting = self._blobs
        with self._cleanup:
            found = self.parts(content, None, 0, path)
            if self._scratch:
                lasting.adopt(self._scratch, self._scratch.contents() & {part.content for part in found})
        return found

    def parts(self, content: str, member: str | None, depth: int, path: Path | None = None) -> list[Part]:
        path = path or self._blobs.path(content)
        size = path.stat().st_size
        with path.open("rb") as file:
            kind = container_kind(file.read(HEAD_BYTES))
            # The signature is to be around the whole file, so that nothing unsigned is ever unpacked.
            refusal = self._opener.unsigned() if self._opener and not depth else None
            if self._opener and kind is None and pgp.is_message(file):
                return self._opened(self._opener, file, refusal, member, depth)
            if refusal:
                raise refusal
            if kind in (None, "zip") and is_workbook(path):
                return self._sheets(path, Part(content, size, member), depth)
            if kind is None:
                return [Part(content, size, member)]
            file.seek(0)
            with damage_named(f"its {kind} data"):
                if kind == "zip" and containers.is_document(ZipFile(file)):
                    return [Part(content, size, member)]
                _check_depth(depth)
                found = list(self._unpacked(file, kind, member, depth + 1))
        if not found or (len(found) == 1 and found[0].member == member and not found[0].size):
            raise UnreadableFile(f"it is empty: its {kind} holds no data. Ask for it to be sent again.")
        return found

    def _opened(
        self, opener: pgp.Opener, file: IO[bytes], refusal: UnreadableFile | None, member: str | None, depth: int
    ) -> list[Part]:
        """`refusal` stands until the partner's signature is found, which may be in a message within the message."""
        _check_depth(depth)
        with self._blobs.spool() as plain:

            def write(data: bytes) -> None:
                self._allowance.spend(len(data))
                plain.write(data)

            lacking = opener.open(file, write)
            if refusal and not (lacking and isinstance(refusal, pgp.KeyFault)):
                refusal = lacking
            plain.flush()
            size = plain.tell()
            if pgp.is_message(plain):
                return self._opened(opener, plain, refusal, member, depth + 1)
            if refusal:
                raise refusal
            if not size:
                raise UnreadableFile("it is empty: its PGP message holds no data. Ask for it to be sent again.")
            if not self._scratch:
                self._blobs = self._scratch = self._cleanup.enter_context(self._blobs.scratch())
            content = self._blobs.store(plain, size, self._limits.file_bytes)
        return self.parts(content, member, depth + 1)

    def _sheets(self, path: Path, whole: Part, depth: int) -> list[Part]:
        if depth:
            self._allowance.spend(_unzipped_size(path))
        sheets = sheets_to_read(path, self._format, self._limits)
        self._count(len(sheets) - bool(depth))
        return [Part(whole.content, whole.size, whole.member, sheet) for sheet in sheets]

    def _unpacked(self, file: IO[bytes], kind: str, member: str | None, depth: int) -> Iterator[Part]:
        if kind == "zip":
            yield from self._zipped(ZipFile(file), member, depth)
        elif kind == "tar":
            yield from self._tarred(file, member, depth)
        else:
            stream = io.BufferedReader(Metered(containers.decompressed(file, kind), self._allowance.spend))
            if container_kind(stream.peek(HEAD_BYTES)) == "tar":
                yield from self._tarred(stream, member, depth)
            else:
                yield from self.parts(self._blobs.store(stream, 0, self._limits.file_bytes), member, depth)

    def _zipped(self, archive: ZipFile, outer: str | None, depth: int) -> Iterator[Part]:
        self._count(len(archive.infolist()))
        files = [one for one in archive.infolist() if containers.is_zipped_file(one) and _is_wanted(one.filename)]
        self._allowance.check(sum(one.file_size for one in files))
        for one in files:
            member = self._named(outer, one.filename)
            try:
                with damage_named("it"), containers.open_zipped(archive, one) as stream:
                    content = self._store(stream, one.file_size)
            except PastLimit:
                raise
            except UnreadableFile as fault:
                yield Part(None, one.file_size, member, fault=str(fault))
            else:
                yield from self._member(content, one.file_size, member, depth)

    def _tarred(self, file: IO[bytes], outer: str | None, depth: int) -> Iterator[Part]:
        for name, size, stream in containers.tar_members(file):
            self._count(1)
            if stream and _is_wanted(name):
                self._allowance.check(size)
                start = self._allowance.spent
                content = self._blobs.store(stream, size, self._limits.file_bytes)
                # A compressed tar is counted as it is read, but a sparse member expands beyond that.
                self._allowance.spend(max(0, size - (self._allowance.spent - start)))
                yield from self._member(content, size, self._named(outer, name), depth)

    def _store(self, stream: IO[bytes], size: int) -> str:
        metered = io.BufferedReader(Metered(stream, self._allowance.spend))
        return self._blobs.store(metered, size, self._limits.file_bytes)

    def _member(self, content: str, size: int, member: str, depth: int) -> list[Part]:
        try:
            return self.parts(content, member, depth)
        except PastLimit:
            raise
        except pgp.KeyFault as fault:  # a member has no bytes of its own to wait with
            raise pgp.KeyFault(f'its member "{member}" cannot be opened: {fault}') from None
        except UnreadableFile as fault:
            return [Part(None, size, member, fault=str(fault))]

    def _count(self, entries: int) -> None:
        self._entries += entries
        if self._entries > (most := self._limits.archive_members):
            raise PastLimit(f"it has more than {most:,} members. Split it, or raise limits.archive_members.")

    def _named(self, outer: str | None, name: str) -> str:
        written = "/".join(filter(None, [outer, *_steps(name)]))
        member = written
        while member in self._names:
            self._names[written] += 1
            member = f"{written} ({self._names[written]})"
        self._names[member] = 1
        return member


def _check_depth(depth: int) -> None:
    if depth == DEEPEST:
        raise PastLimit(f"it has archives nested more than {DEEPEST} deep. Ask for it unpacked.")


def _steps(name: str) -> list[str]:
    return [step for step in re.split(r"[/\\]", name) if step not in ("", ".", "..")] or ["unnamed"]


def _is_wanted(name: str) -> bool:
    return not any(map(_CLUTTER.fullmatch, _steps(name)))


def _unzipped_size(path: Path) -> int:
    if not is_zipfile(path):
        return 0
    with ZipFile(path) as package:
        return sum(member.file_size for member in package.infolist())
