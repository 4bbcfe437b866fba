"""Reads WebVTT captions."""

import html
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from event_pipeline.errors import PipelineError, UnreadableFile, install_step
from event_pipeline.processors.base import Reader, Row

_ARROW = "-->"
_NOT_A_CUE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)(\s|$)")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*+)?\s++([^<>]*+)>|</v>")
_TAG = re.compile(r"</?[a-zA-Z][^<>\n]*+>|<\d[\d:.]*+>")


class WebVtt(Reader):
    name = "webvtt"
    description = "WebVTT captions: a row for each cue, or for each speaker's turn in it."
    version = "1"
    files = ("*.vtt",)

    def prepare(self) -> None:
        try:
            import webvtt  # noqa: F401
        except ImportError:
            raise PipelineError(f"The webvtt reader needs the webvtt extra. {install_step('webvtt')}") from None

    def read(self, path: Path, name: str) -> Iterator[Row]:
        for number, cue in enumerate(_cues(path), 1):
            for speaker, text in _turns(cue.raw_text):
                yield {
                    "cue_number": number,
                    "cue_id": (cue.identifier or "").strip() or None,
                    "start_seconds": _seconds(cue.start_time),
                    "end_seconds": _seconds(cue.end_time),
                    "speaker": speaker,
                    "text": text,
                }


def _cues(path: Path) -> Iterator[Any]:
    """A block at a time, since the library passes over what it cannot parse."""
    import webvtt

    for line, block in _blocks(path):
        timings = sum(_ARROW in each for each in block)
        if _NOT_A_CUE.match(block[0]) and not any(_ARROW in each for each in block[1:]):
            continue
        cues = webvtt.from_string("\n".join(["WEBVTT", "", *block])).captions
        if not cues or len(cues) != timings:
            raise UnreadableFile(
                f"the block at line {line:,} is not a cue. It needs a line such as 00:01.000 --> 00:04.500, "
                "and no empty line in its text."
            )
        yield from cues


def _blocks(path: Path) -> Iterator[tuple[int, list[str]]]:
    from webvtt.utils import FileWrapper

    try:
        with FileWrapper.open(str(path)) as opened:
            lines = opened.file.read().removeprefix("\ufeff").split("\n")
    except UnicodeDecodeError:
        raise UnreadableFile("it is not UTF-8 text, as WebVTT must be. Save it as UTF-8.") from None
    if not lines[0].startswith("WEBVTT"):
        raise UnreadableFile("it does not start with WEBVTT. Export the captions as WebVTT.")
    block: list[str] = []
    for number, line in enumerate([*lines, ""], 1):
        # Automatic captions open a cue's text with a line of spaces. Elsewhere such a line is meant as empty.
        if line.strip() or (line and block and _ARROW in block[-1]):
            block.append(line)
        elif block:
            yield number - len(block), block
            block = []


def _turns(payload: str) -> list[tuple[str | None, str | None]]:
    parts = [None, *_VOICE.split(payload)]
    turns = [(_plain(voice), _plain(text)) for voice, text in zip(parts[::2], parts[1::2], strict=True)]
    return [turn for turn in turns if any(turn)] or [(None, None)]


def _plain(marked: str | None) -> str | None:
    return html.unescape(_TAG.sub("", marked or "")).strip() or None


def _seconds(when: Any) -> Decimal:
    hours, minutes, seconds, milliseconds = when.to_tuple()
    return Decimal(f"{hours * 3600 + minutes * 60 + seconds}.{milliseconds:03}")
