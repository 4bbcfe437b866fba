"""The members of compressed streams, zip archives and tar archives, as streams."""

import bz2
import copy
import errno
import gzip
import io
import lzma
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, Self

import pyarrow as pa

from event_pipeline.errors import PipelineError, UnreadableFile

HEAD_BYTES = 512
DAMAGE = (
    EOFError,
    OSError,
    ValueError,
    NotImplementedError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
)
_SIGNATURES = {
    "tar": re.compile(rb"(?s:.{257})ustar(?:\0|  \0)"),
    "zip": re.compile(rb"PK(?:\x03\x04|\x05\x06|\x07\x08PK)"),
    "gzip": re.compile(rb"\x1f\x8b"),
    "bzip2": re.compile(rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
}
_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "zstd": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}
_ZIP_STREAMS = {zipfile.ZIP_BZIP2: "bzip2", 93: "zstd"}
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA)
_TAR_NAME_RECORDS = (b"x", b"g", b"X", b"L", b"K")
_LONGEST_NAME_RECORD = 1 << 16


@contextmanager
def damage_named(subject: str, signs: tuple[type[Exception], ...] = DAMAGE) -> Iterator[None]:
    """Turns the errors that a library gives for damaged bytes into the file's fault."""
    try:
        yield
    except (PipelineError, MemoryError):
        raise
    except signs as error:
        if is_disk_fault(error):
            raise
        raise UnreadableFile(
            f"{subject} is damaged or cut off ({str(error)[:100] or 'it ends early'}). Ask for it to be sent again."
        ) from error


def is_disk_fault(error: Exception) -> bool:
    """Libraries raise OSError for bad data too, with no number, or with that of a seek before the start."""
    return isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)


def container_kind(head: bytes) -> str | None:
    return next((kind for kind, signature in _SIGNATURES.items() if signature.match(head)), None)


def decompressed(stream: IO[bytes], kind: str) -> IO[bytes]:
    return _DECOMPRESSORS[kind](stream)


class Metered(io.RawIOBase):
    """Reports the size of each piece as it is read, so that a limit can stop the stream."""

    def __init__(self, stream: IO[bytes], report: Callable[[int], None], piece: int = 1 << 20) -> None:
        self._stream, self._report, self._piece = stream, report, piece

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(min(len(buffer), self._piece))
        self._report(len(data))
        buffer[: len(data)] = data
        return len(data)


def is_document(archive: zipfile.ZipFile) -> bool:
    """Such as docx and odt, which are zip archives only by construction."""
    names = archive.namelist()
    is_open_document = names[:1] == ["mimetype"] and any("META-INF/" in name for name in names)
    return is_open_document or "[Content_Types].xml" in names or "Index/Document.iwa" in names


def is_zipped_file(member: zipfile.ZipInfo) -> bool:
    return not member.filename.endswith(("/", "\\")) and not stat.S_ISLNK(member.external_attr >> 16)


def open_zipped(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & 0x41:
        raise UnreadableFile("it is encrypted. Ask for the archive without a password.")
    if kind := _ZIP_STREAMS.get(member.compress_type):
        # zipfile would expand all that it reads at once, however large that is.
        packed = copy.copy(member)
        packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
        del packed.CRC
        return decompressed(archive.open(packed), kind)
    if member.compress_type not in _ZIP_METHODS or member.flag_bits & 0x20:
        raise UnreadableFile(
            f"it is compressed by zip method {member.compress_type}, which is not read. Ask for plain deflate."
        )
    if member.compress_type == zipfile.ZIP_LZMA:
        return io.BufferedReader(Metered(archive.open(member), lambda _: None, piece=4096))
    return archive.open(member)


class _StrictTarInfo(tarfile.TarInfo):
    """tarfile takes a damaged or missing header for the end of the archive."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
        try:
            member = super().frombuf(buf, encoding, errors)
        except tarfile.HeaderError as error:
            if buf == bytes(tarfile.BLOCKSIZE):
                raise
            raise tarfile.ReadError(str(error)) from None
        if member.type in _TAR_NAME_RECORDS and member.size > _LONGEST_NAME_RECORD:
            raise tarfile.ReadError("a member's name is too long")
        return member


def tar_members(stream: IO[bytes]) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    """Each member's name, size and content. Only a regular file has content."""
    with tarfile.open(
        fileobj=stream, mode="r|", tarinfo=_StrictTarInfo, encoding="utf-8", errors="backslashreplace"
    ) as archive:
        for member in archive:
            yield member.name, member.size, archive.extractfile(member) if member.isfile() else None
        # Reading to the end also checks the sum of a compressed stream.
        assert archive.fileobj
        while rest := archive.fileobj.read(1 << 20):
            if rest.strip(b"\0"):
                raise tarfile.ReadError("there is more after its end")
