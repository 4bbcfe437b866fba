"""Reads intents: plain-English pages that say what a table is about and what its fields mean."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple, get_args

from event_pipeline.errors import PipelineError
from event_pipeline.matching.escapes import prose_of
from event_pipeline.matching.prompts import prompt_folders
from event_pipeline.schema.names import check_column_name, check_table_name, header_key
from event_pipeline.schema.rules import RuleName
from event_pipeline.schema.type_syntax import parse_any_type
from event_pipeline.schema.types import ColumnType

BULLET = re.compile(r"(?:[-*+•]|\d+[.)])\s+(.*)")
RULES: tuple[RuleName, ...] = get_args(RuleName)
FIELD_KEYS = ("Type", "Unit", *RULES)
OTHER_HEADERS = "Other headers"
SETTING = re.compile(rf"({'|'.join(FIELD_KEYS)})\s*:(.*)", re.IGNORECASE)
KEY = re.compile(r"([^\W\d_]+(?:[ _-][^\W\d_]+){0,2})\s*:(?!//)(.*)")
EXAMPLE = '"- field_name: What it means."'


class Stated(NamedTuple):
    """A line of the form KEY: TEXT, which only a declaration reads."""

    line: int
    key: str
    text: str


@dataclass(frozen=True)
class IntentField:
    name: str
    description: str
    type: ColumnType | None = None
    unit: str | None = None
    rules: tuple[Stated, ...] = ()
    meaning: str = field(default="", compare=False)  # the description without its rules


@dataclass(frozen=True)
class Intent:
    table: str
    purpose: str
    fields: tuple[IntentField, ...]
    other_headers: tuple[Stated, ...] = ()
    subject: str = field(default="", compare=False)  # the purpose without that line
    unknown_keys: tuple[tuple[int, str], ...] = ()  # each line, and what to say of it. Until declared, they are prose.
    path: Path = field(default=Path(), compare=False)

    @property
    def has_rules(self) -> bool:
        return bool(self.other_headers or any(each.rules for each in self.fields))


def load_intents(home: Path) -> dict[str, Intent]:
    return {table: read_intent(path) for table, path in intent_paths(home).items()}


def intent_paths(home: Path) -> dict[str, Path]:
    """Every intent by table name. A file in the home replaces the packaged one of its name."""
    return {
        path.stem.lower(): path
        for folder in reversed(prompt_folders(home))
        for path in sorted((folder / "tables").glob("*.md"))
        if not path.name.startswith((".", "~")) and path.stem.lower() != "readme"
    }


def read_intent(path: Path) -> Intent:
    try:
        table = check_table_name(path.stem)
    except PipelineError as error:
        raise PipelineError(f"{path}: an intent is named after its table. Rename it: {error}") from error
    prose, items = _sections(path)
    purpose, other_headers = " ".join(text for _, text in prose), _other_headers(prose)
    fields: dict[str, IntentField] = {}
    for item in items:
        found = _field(path, item)
        if fields.setdefault(found.name, found) is not found:
            raise _fault(path, item[0][0], f'"{found.name}" is described twice. Remove one.')
    if not purpose and not fields:
        raise _fault(path, 1, 'the intent is empty. Say what the table is about, then list fields under "## Fields".')
    subject = " ".join(text for number, text in prose if number not in {each.line for each in other_headers})
    unknown = tuple(_unknown_keys(prose, items))
    return Intent(table, prose_of(purpose), tuple(fields.values()), other_headers, prose_of(subject), unknown, path)


def _other_headers(prose: list[tuple[int, str]]) -> tuple[Stated, ...]:
    keyed = ((number, found) for number, text in prose if (found := KEY.fullmatch(text)))
    wanted = header_key(OTHER_HEADERS)
    return tuple(Stated(n, OTHER_HEADERS, found[2].strip()) for n, found in keyed if header_key(found[1]) == wanted)


def _unknown_keys(prose: list[tuple[int, str]], items: list[list[tuple[int, str]]]) -> Iterator[tuple[int, str]]:
    """A sentence may have a colon too. It is taken for a key if it is like one, or starts a field's line as one."""
    known = {key.lower(): key for key in (*FIELD_KEYS, OTHER_HEADERS)}
    in_fields = [line for item in items for line in item[1:] if not SETTING.fullmatch(line[1])]
    for number, text in (*prose, *in_fields):
        if not (found := KEY.fullmatch(text)):
            continue
        key, is_in_field = found[1], (number, text) in in_fields
        like = next((known[each] for each in get_close_matches(key.lower(), known, 1, 0.75)), None)
        if like and (like == OTHER_HEADERS) == is_in_field:
            yield number, f'"{key}" belongs {"above the fields" if is_in_field else "under a field"}.'
        elif like and header_key(key) != header_key(like):
            yield number, f'"{key}" is not a key. Did you mean "{like}"?'
        elif is_in_field and key[0].isupper():
            yield number, f'"{key}" is not a key. Use {", ".join(FIELD_KEYS)}, or write the line without its colon.'
    for item in items:
        if found := re.search(rf"(?:^|[.;,] )({'|'.join(RULES)}):", item[0][1].partition(":")[2].strip()):
            yield item[0][0], f'put "{found[1]}" on a line of its own, under its field.'


def _sections(path: Path) -> tuple[list[tuple[int, str]], list[list[tuple[int, str]]]]:
    """The prose, and the numbered lines of each item under the Fields heading."""
    prose: list[tuple[int, str]] = []
    items: list[list[tuple[int, str]]] = []
    in_fields = has_fields = False
    first_bullet = margin = 0
    for number, line in enumerate(_text(path).expandtabs(4).split("\n"), 1):
        text, indent = line.strip(), len(line) - len(line.lstrip())
        bullet = BULLET.fullmatch(text)
        if text.startswith("#"):
            in_fields = text.strip("#: ").lower() in ("fields", "columns")
            has_fields |= in_fields
        elif not text:
            continue
        elif not in_fields:
            prose.append((number, text))
            first_bullet = first_bullet or (number if bullet else 0)
        elif bullet and (not items or indent <= margin):
            margin = indent
            items.append([(number, bullet[1])])
        elif items and (indent > margin or SETTING.match(text)) and (not bullet or SETTING.match(bullet[1])):
            items[-1].append((number, bullet[1] if bullet else text))
        else:
            raise _fault(path, number, f"write a field as {EXAMPLE}, in line with the others, and indent the rest.")
    if first_bullet and not has_fields:
        raise _fault(path, first_bullet, 'this list has no heading. Put "## Fields" above the fields.')
    return prose, items


def _field(path: Path, lines: list[tuple[int, str]]) -> IntentField:
    start, first = lines[0]
    written, colon, opening = first.partition(":")
    if not colon:
        raise _fault(path, start, f"a field needs a colon after its name, as in {EXAMPLE}")
    try:
        name = check_column_name(written.strip("*` "))
    except PipelineError as error:
        raise _fault(path, start, str(error)) from error
    description, column_type, unit = [opening.strip("* ")], None, None
    meaning, rules = list(description), list[Stated]()
    for number, text in lines[1:]:
        if not (setting := SETTING.fullmatch(text)):
            description.append(text)
            meaning.append(text)
        elif setting[1].title() in RULES:
            description.append(text)
            rules.append(Stated(number, setting[1].title(), setting[2].strip()))
        elif setting[1].lower() == "unit":
            unit = setting[2].strip("`. ") or None
        else:
            try:
                column_type = parse_any_type(setting[2].strip("`. "))
            except PipelineError as error:
                raise _fault(path, number, str(error)) from error
    if not any(description):
        raise _fault(path, start, f'"{name}" has no description. Say what it means after the colon.')
    return IntentField(
        name, prose_of(" ".join(description)), column_type, unit, tuple(rules), prose_of(" ".join(meaning))
    )


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise _fault(path, line, "this is not UTF-8 text. Save the file as UTF-8.") from error
    except OSError as error:
        raise PipelineError(f"{path}: {error.strerror}. Make the file readable, or remove it.") from error


def _fault(path: Path, line: int, cause: str) -> PipelineError:
    return PipelineError(f"{path}, line {line}: {cause}")
