"""What is known of subjects: their fields, and the ways in which each is spelled. It is read from data files."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import log
from pathlib import Path
from typing import Literal, cast, get_args

from event_pipeline.errors import PipelineError
from event_pipeline.matching.word_lists import DATA
from event_pipeline.matching.words import Words, plain, plain_words

ValueKind = Literal["words", "code", "number", "date", "flag"]

VALUE_KINDS: tuple[ValueKind, ...] = get_args(ValueKind)
GENERAL = "general"  # the file whose subjects turn up in any table
SUBJECT = re.compile(r"\[([^\]]+)\]\s*(.*)")
FIELD = re.compile(r"([^=:]+)\((\w+)\)\s*(?::([^=]*))?=(.*)")
ALREADY_PLAIN = re.compile(r"[a-z ]+")
# A word that fewer spellings have could be a chance piece of a longer one.
COMMON_FROM, COMMON_IF_SHORT_FROM = 3, 12


@dataclass(frozen=True, eq=False)
class Field:
    subject: int
    name: str
    kind: ValueKind
    description: str
    spellings: tuple[Words, ...]  # its name first
    is_users: bool  # a home has written it or added to it


@dataclass(frozen=True)
class Subject:
    name: str
    description: str
    is_general: bool
    fields: list[Field]


class Lexicon:
    def __init__(self, subjects: Sequence[Subject]) -> None:
        self.subjects = subjects
        self.by_spelling: dict[str, list[Field]] = defaultdict(list)
        self.by_word: dict[str, list[tuple[Field, Words]]] = defaultdict(list)
        for field in (field for subject in subjects for field in subject.fields):
            for words in field.spellings:
                self.by_spelling["".join(words)].append(field)
                for word in words:
                    self.by_word[word].append((field, words))

    def fields_spelled(self, words: Words) -> Sequence[Field]:
        return self.by_spelling.get("".join(words), ())

    def rarity(self, word: str) -> float:
        """From about 0.3 for `name` to 1 for a word that is in no spelling."""
        return 1 - 0.7 * log(1 + len(self.by_word.get(word, ()))) / self._commonest

    @cached_property
    def common_words(self) -> frozenset[str]:
        """Those that may be found inside a run-together header."""
        uses = Counter({word: len(found) for word, found in self.by_word.items() if len(word) > 2})
        return frozenset(w for w, n in uses.items() if n >= (COMMON_FROM if len(w) > 3 else COMMON_IF_SHORT_FROM))

    @cached_property
    def _commonest(self) -> float:
        return log(2 + max(map(len, self.by_word.values()), default=0))


def lexicon_for(home: Path | None) -> Lexicon:
    """The packaged subjects, and those in the home's prompts/lexicon."""
    return _with_own(tuple((path, path.stat().st_mtime_ns) for path in (own_files(home) if home else ())))


def own_files(home: Path) -> list[Path]:
    found = (home / "prompts" / "lexicon").glob("[!.~]*")
    return sorted(path for path in found if path.suffix.lower() == ".txt" and path.is_file())


def read_lexicon(paths: Sequence[Path]) -> Lexicon:
    """A subject that is named again gains the new fields, and a field that is named again the new spellings."""
    subjects: dict[str, Subject] = {}
    places: dict[str, int] = {}
    for path in paths:
        subject, is_users = None, DATA not in path.parents
        for number, line in _lines(path):
            if heading := SUBJECT.fullmatch(line):
                name = heading[1].strip().casefold()
                subject = subjects.setdefault(name, Subject(name, heading[2], path.stem == GENERAL, []))
                places.setdefault(name, len(places))
            elif subject is None:
                raise _fault(path, number, 'start with a subject, as in "[name] What its rows are."')
            else:
                _add(subject, _field(path, number, line, places[subject.name], is_users))
    return Lexicon(list(subjects.values()))


@lru_cache(maxsize=2)
def _with_own(dated: tuple[tuple[Path, int], ...]) -> Lexicon:
    return read_lexicon([*sorted((DATA / "subjects").glob("*.txt")), *(path for path, _ in dated)])


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise _fault(path, line, "this is not UTF-8 text. Save the file as UTF-8.") from error
    except OSError as error:
        raise PipelineError(f"{path}: {error.strerror}. Make the file readable, or remove it.") from error
    return ((number, text) for number, line in enumerate(lines, 1) if (text := line.strip()) and text[0] != "#")


def _field(path: Path, number: int, line: str, subject: int, is_users: bool) -> Field:
    if not (found := FIELD.fullmatch(line)):
        raise _fault(path, number, 'write a field as "name (kind): What it means. = spelling, another spelling".')
    name, kind, description, listed = (part.strip() for part in found.groups(""))
    if kind.lower() not in VALUE_KINDS:
        raise _fault(path, number, f'"{kind}" is not a kind. Use {", ".join(VALUE_KINDS)}.')
    spellings = dict.fromkeys(filter(None, map(_spelled, (name, *listed.replace(";", ",").split(",")))))
    if not spellings:
        raise _fault(path, number, "the field has no name.")
    return Field(subject, name.casefold(), cast(ValueKind, kind.lower()), description, tuple(spellings), is_users)


def _spelled(text: str) -> Words:
    return plain(text.split()) if ALREADY_PLAIN.fullmatch(text) else plain_words(text)


def _add(subject: Subject, field: Field) -> None:
    for place, known in enumerate(subject.fields):
        if known.name == field.name:
            spellings = tuple(dict.fromkeys(known.spellings + field.spellings))
            subject.fields[place] = replace(field, description=known.description, spellings=spellings)
            return
    subject.fields.append(field)


def _fault(path: Path, line: int, cause: str) -> PipelineError:
    return PipelineError(f"{path}, line {line}: {cause}")
