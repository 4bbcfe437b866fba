"""A file's text as a stream of UTF-8. chardet names every other encoding, and a person confirms a legacy one."""

import codecs
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.rows import Ambiguity
from event_pipeline.schema.formats import FileFormat

_SAMPLE_BYTES = 1 << 16
_LARGE_PIECE, _LINE_SEARCH_BYTES = 1 << 20, 1 << 12
_MAX_OPTIONS = 5
_COMMONEST_LEGACY = "cp1252"
# On a few words chardet's order is noise, unless it has this confidence or this many times that of the commonest.
_SOME_CONFIDENCE, _CLEAR_LEAD = 0.05, 5
_CONTROLS = bytes(set(range(32)) - set(b"\x01\x02\t\n\v\r\f\x1a\x1b\x1c\x1d\x1e\x1f"))
_JAPANESE_SHIFT = b"\x1b$B"  # ISO-2022-JP is all ASCII bytes
_CONTROL = re.compile(f"[{re.escape(_CONTROLS.decode())}]")
# NUL bytes that fill out a cell, or lie between joined files. Those go in fours, so wide characters keep their places.
_LONG_PADDING = re.compile(rb'\0\0\0\0(?:\0*+(?=[,;|\t"\r\n])|(?:\0\0\0\0)+)')
_UNDECODED = re.compile("[\udc00-\udcff]")
_WORD = re.compile(r'[^\x00-\x20,;|"]{1,30}')


def _keep_bytes(error: UnicodeError) -> tuple[str, int]:
    """Like surrogateescape, which gives up on the low bytes that a broken UTF-16 unit can hold."""
    assert isinstance(error, UnicodeDecodeError)
    return "".join(chr(0xDC00 + byte) for byte in error.object[error.start : error.end]), error.end


codecs.register_error("event_pipeline.keep_bytes", _keep_bytes)


@dataclass(frozen=True)
class Text:
    path: Path
    encoding: str
    ambiguities: tuple[Ambiguity, ...] = ()
    notes: tuple[str, ...] = ()
    padding: int = 0  # NUL bytes that end the file, and are no part of the text

    def in_edition(self, edition: int) -> "Text":
        return self if edition >= 2 else replace(self, padding=0)

    def pieces(self, size: int) -> Iterator[bytes]:
        """UTF-8 with no byte-order mark. What does not decode stays invalid, so that only its own row is lost."""
        with self.path.open("rb") as file:
            end = os.fstat(file.fileno()).st_size - self.padding
            if self.encoding == "utf-8":
                if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
                    file.seek(0)
                for start in range(file.tell(), end, size):
                    is_tidied = size >= _LARGE_PIECE and start + size < end
                    stop = _line_end_before(start + size, file) if is_tidied else min(start + size, end)
                    yield file.read(stop - file.tell())
                return
            stored = iter(lambda: file.read(max(0, min(size, end - file.tell()))), b"")
            decoder = codecs.getincrementaldecoder(self.encoding)("event_pipeline.keep_bytes")
            try:
                for piece in stored:
                    yield decoder.decode(piece).encode("utf-8", "surrogatepass")
                rest = decoder.decode(b"", final=True)
            except UnicodeError as error:  # some codecs give up without asking the handler
                raise UnreadableFile(f"it is not {self.encoding} text ({error}). Ask for it as UTF-8.") from None
            if rest:
                raise UnreadableFile("it is cut off in the middle of a character. Ask for it to be sent again.")

    def decode(self, data: bytes) -> str:
        """Some of `pieces` as a string, in which `is_damaged` finds the bytes that did not decode."""
        return data.decode("utf-8", "surrogateescape" if self.encoding == "utf-8" else "surrogatepass")


def is_damaged(text: str) -> bool:
    try:
        if not text.isascii():
            text.encode()  # many times quicker than the search
    except UnicodeEncodeError:
        return _UNDECODED.search(text) is not None
    return False


def printable(text: str) -> str:
    """With each byte that did not decode written as \\xNN."""
    return _UNDECODED.sub(lambda found: f"\\x{ord(found[0]) - 0xDC00:02x}", text)


def open_text(path: Path, encoding: str | None) -> Text:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        end = _end_of_text(file, size)
        if size and not end:
            raise UnreadableFile("it holds only binary zeros, as a failed copy does. Ask for it to be sent again.")
        file.seek(0)
        # Up to three zeros may belong to the last character.
        head = file.read(min(_SAMPLE_BYTES, end + -end % 4))
    text = _with_encoding(path, _LONG_PADDING.sub(b"", head if b"\0" in head[:end] else head[:end]), encoding)
    unit = {"utf-16": 2, "utf-32": 4}.get(text.encoding[:6], 1)
    padding = size - end - -end % unit
    return replace(text, padding=padding) if padding > 0 else text


def _end_of_text(file: BinaryIO, end: int) -> int:
    while end:
        start = file.seek(max(0, end - 4096))
        if kept := len(file.read(end - start).rstrip(b"\0")):
            return start + kept
        end = start
    return 0


def _with_encoding(path: Path, head: bytes, encoding: str | None) -> Text:
    """UTF-8 is settled here: chardet rules it out for one bad byte, which should cost only its row."""
    stated = codec_name(encoding) if encoding else None
    if head.startswith(codecs.BOM_UTF8):
        return _proven(path, "utf-8", stated)
    # For the same reason it is shown a wide byte-order mark without the text.
    mark = head[: 4 if b"\0\0" in head[:4] else 2]
    if b"\xff" in mark and (marked := next(iter(_guesses(mark)), None)) in ("utf-16", "utf-32"):
        return _proven(path, marked, stated)
    if stated and stated.startswith("utf"):
        order = "-le" if head[1::2].count(0) >= head[::2].count(0) else "-be"
        return Text(path, stated + order if stated in ("utf-16", "utf-32") else stated)
    controls = len(head) - len(head.translate(None, _CONTROLS))
    if controls * 10 > len(head) or _JAPANESE_SHIFT in head:
        return Text(path, stated) if stated else _guessed(path, head)
    lines = _lines_beyond_ascii(path)
    sample = b"\n".join(lines)
    if sum(_decoded(line, "utf-8") is not None for line in lines) * 2 > len(lines):
        # A few characters of a double-byte encoding can be valid UTF-8 by chance.
        as_stated = _decoded(sample, stated) if stated else None
        if not (stated and as_stated and 0 < len(sample) - len(as_stated) < 8):
            return _proven(path, "utf-8", stated)
    if stated or not lines:
        return Text(path, stated or "utf-8")
    # The spaces keep the start of a line from passing for a file's mark or signature.
    return _guessed(path, head if controls * 100 > len(head) and b"\0" in sample else b"  " + sample)


def codec_name(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise UnreadableFile(
            f'"{encoding}" is no known encoding. Set one such as utf-8, cp1252, cp1250 or shift_jis.'
        ) from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


def _proven(path: Path, encoding: str, stated: str | None) -> Text:
    """A partner who moves to Unicode must not be garbled by the encoding of their earlier files."""
    if stated is None or stated.startswith(encoding):
        return Text(path, encoding)
    return Text(path, encoding, notes=(f"Read as {encoding}, which its bytes prove, and not as {stated}.",))


def _lines_beyond_ascii(path: Path) -> list[bytes]:
    """The first lines that tell encodings apart, however far into the file they are. chardet reads only a start."""
    lines: list[bytes] = []
    size = 0
    with path.open("rb") as file:
        while size < _SAMPLE_BYTES // 8 and (piece := file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES)):
            if piece.isascii():
                continue
            if not piece.endswith(b"\n"):
                # Finish a UTF-8 character that the read may have split.
                while len(piece) < 2 * _SAMPLE_BYTES + 3 and b"\x80" <= file.peek(1)[:1] < b"\xc0":
                    piece += file.read(1)
            found = [line for line in piece.rstrip(b"\0").splitlines() if not line.isascii()]
            lines += found
            size += sum(map(len, found))
    return lines


def _decoded(sample: bytes, encoding: str) -> str | None:
    try:
        return sample.decode(encoding)
    except (UnicodeError, LookupError):
        return None


def _guesses(sample: bytes) -> dict[str, float]:
    """Each encoding that fits, likeliest first, with chardet's confidence. Binary data has none."""
    import chardet

    guesses: dict[str, float] = {}
    for guess in chardet.detect_all(sample, ignore_threshold=True, prefer_superset=True, compat_names=False):
        if guess["encoding"]:
            guesses.setdefault(codec_name(guess["encoding"]), guess["confidence"])
    return guesses


def _guessed(path: Path, sample: bytes) -> Text:
    if not (guesses := _guesses(sample)):
        raise _not_text(sample)
    best = next(iter(guesses))
    if not best.startswith(("utf-16", "utf-32")):
        question = _question(sample, guesses)
        return Text(path, next(iter(question.options)), (question,))
    # Nearly any bytes decode as UTF-16, so the guess counts only if no control characters are left.
    if _CONTROL.search(sample.decode(best, "ignore")):
        raise _not_text(sample)
    return Text(path, best)


def _question(sample: bytes, guesses: dict[str, float]) -> Ambiguity:
    """Offers the likeliest readings that differ, and the commonest code page first unless it is clearly beaten."""
    names = list(guesses)
    if _decoded(sample, _COMMONEST_LEGACY):
        is_beaten = max(guesses.values()) > min(_SOME_CONFIDENCE, _CLEAR_LEAD * guesses.get(_COMMONEST_LEGACY, 0))
        names.insert(len(names) if is_beaten else 0, _COMMONEST_LEGACY)
    alike: dict[str, list[str]] = {}
    for name in names:
        alike.setdefault(sample.decode(name, "event_pipeline.keep_bytes"), []).append(name)
    readings = {
        _usual_name(each): text
        for place, (text, each) in enumerate(alike.items())
        if place < _MAX_OPTIONS - 1 or _COMMONEST_LEGACY in each
    }
    if any(not line.isascii() and _decoded(line, "utf-8") for line in sample.splitlines()):
        readings.setdefault("utf-8", sample.decode("utf-8", "surrogateescape"))
    shown = "; ".join(f"{name}: {_sample_words(printable(text))}" for name, text in readings.items())
    return Ambiguity(
        "encoding",
        f"The file is not UTF-8 and does not name its encoding. Which reads right? {shown}",
        {name: FileFormat(encoding=name) for name in readings},
    )


def _usual_name(alike: list[str]) -> str:
    """Windows' name for a reading, so that a partner's stored answer is among the options of their next file."""
    return min(alike, key=lambda name: (name != _COMMONEST_LEGACY, not name.startswith("cp125")))


def _not_text(sample: bytes) -> UnreadableFile:
    """Says what was seen, since text with many control characters cannot be told from binary data."""
    controls = Counter(byte for byte in sample if byte in _CONTROLS)
    seen = "no encoding fits its bytes"
    if controls:
        commonest = controls.most_common(1)[0][0]
        share = controls.total() / len(sample)
        seen += f", and {share:.0%} of those sampled are control characters, most often 0x{commonest:02x}"
    return UnreadableFile(
        f"{seen}. If it is text, set the encoding in the partner's format. If it is binary data, ask for it as CSV."
    )


def _sample_words(text: str) -> str:
    words = dict.fromkeys(word for word in _WORD.findall(text) if not word.isascii() or "\\x" in word)
    return ", ".join(repr(word) for word in islice(words, 5))


def _line_end_before(place: int, file: BinaryIO) -> int:
    """Where one is near. A piece that ends within a line has the next copied, to join the two."""
    was_at = file.tell()
    start = file.seek(place - _LINE_SEARCH_BYTES)
    found = file.read(_LINE_SEARCH_BYTES).rfind(b"\n")
    file.seek(was_at)
    return place if found < 0 else start + found + 1
