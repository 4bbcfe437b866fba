"""Reads intents: plain-English pages that say what a table is about and what its fields mean."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple, get_args

from event_pipeline.errors import PipelineError
from event_pipeline.matching.escapes import prose_of, without_remarks
from event_pipeline.matching.other_names import ALSO_CALLED, NAMES_LINE, NOT, SEPARATORS, OtherNames, names_in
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


class _Line(NamedTuple):
    """One of a field's lines, without its indentation and bullet."""

    number: int
    text: str
    indent: int
    has_bullet: bool


@dataclass(frozen=True)
class IntentField:
    name: str
    description: str
    type: ColumnType | None = None
    unit: str | None = None
    rules: tuple[Stated, ...] = ()
    meaning: str = field(default="", compare=False)  # the description without its rules
    also_called: tuple[str, ...] = ()  # other headers that mean it
    is_not: tuple[str, ...] = ()  # headers of things that it is not
    lines: tuple[int, ...] = field(default=(), compare=False)  # their numbers in the file

    @property
    def other_names(self) -> OtherNames:
        return OtherNames(self.also_called, self.is_not)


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

    @property
    def other_names(self) -> dict[str, OtherNames]:
        """Of the fields that have any."""
        return {each.name: each.other_names for each in self.fields if any(each.other_names)}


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


def home_path(home: Path, table: str) -> Path:
    """Where the home has its own intent of the table, or would have it."""
    folder, existing = prompt_folders(home)[0] / "tables", intent_paths(home).get(table)
    return existing if existing and existing.parent == folder else folder / f"{table}.md"


def saved_at(home: Path) -> dict[str, datetime]:
    """When each intent last changed. A time in the future is a wrong clock's, and would be news for ever."""
    found, now = {}, datetime.now(UTC)
    for table, path in intent_paths(home).items():
        with suppress(OSError):  # reading it says why
            status = path.stat()
            # A file that is moved into place keeps its modified time.
            times = (datetime.fromtimestamp(each, UTC) for each in (status.st_mtime, status.st_ctime))
            if past := [each for each in times if each <= now]:
                found[table] = max(past)
    return found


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


def _unknown_keys(prose: list[tuple[int, str]], items: list[list[_Line]]) -> Iterator[tuple[int, str]]:
    """A sentence may have a colon too. It is taken for a key if it is like one, or starts a field's line as one."""
    known = {key.lower(): key for key in (*FIELD_KEYS, OTHER_HEADERS)}
    described = (line for item in items for line in _apart(item)[0][1:])
    in_fields = [(line.number, line.text) for line in described if not SETTING.fullmatch(line.text)]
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
            keys = ", ".join((*FIELD_KEYS, ALSO_CALLED, NOT))
            yield number, f'"{key}" is not a key. Use {keys}, or write the line without its colon.'
    for item in items:
        if found := re.search(rf"(?:^|[.;,] )({'|'.join(RULES)}):", item[0][1].partition(":")[2].strip()):
            yield item[0][0], f'put "{found[1]}" on a line of its own, under its field.'


def _sections(path: Path) -> tuple[list[tuple[int, str]], list[list[_Line]]]:
    """The prose, and the numbered lines of each item under the Fields heading."""
    prose: list[tuple[int, str]] = []
    items: list[list[_Line]] = []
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
            items.append([_Line(number, bullet[1], indent, True)])
        elif items and _belongs(own := _Line(number, bullet[1] if bullet else text, indent, bool(bullet)), items[-1]):
            items[-1].append(own)
        else:
            raise _fault(path, number, f"write a field as {EXAMPLE}, in line with the others, and indent the rest.")
    if first_bullet and not has_fields:
        raise _fault(path, first_bullet, 'this list has no heading. Put "## Fields" above the fields.')
    return prose, items


def is_key(text: str) -> bool:
    return bool(SETTING.match(text) or NAMES_LINE.match(text))


def _belongs(line: _Line, item: list[_Line]) -> bool:
    """A key's line need not be indented. Any other bullet must be in a list of names."""
    if is_key(line.text):
        return True
    return line.indent > item[0].indent and not (line.has_bullet and line in _apart([*item, line])[0])


def _apart(item: list[_Line]) -> tuple[list[_Line], list[Stated]]:
    """A field's other lines, and its lists of names. A list may be wrapped, or have a line for each name."""
    rest, lists, opening, is_upright = item[:1], list[Stated](), None, False
    for line, text in zip(item[1:], without_remarks([line.text for line in item])[1:], strict=True):
        if found := NAMES_LINE.fullmatch(text):
            opening, is_upright = line, not found[3].strip()
            lists.append(Stated(line.number, NOT if found[2].title() == NOT else ALSO_CALLED, found[3].strip()))
        elif opening and _goes_on(line, opening, lists[-1].text, is_upright):
            last = lists[-1]
            if is_upright or line.has_bullet or last.text.endswith(tuple(SEPARATORS)):
                lists.append(Stated(line.number, last.key, text))
            else:
                lists[-1] = last._replace(text=f"{last.text} {text}")
        else:
            opening = opening if not text else None
            rest.append(line)
            continue
        # The description drops a remark only if it has both of its ends.
        if ends := " ".join(re.findall("<!--|-->", re.sub("<!--.*?-->", "", line.text))) * (text != line.text):
            rest.append(line._replace(text=ends))
    return rest, lists


def _goes_on(line: _Line, opening: _Line, so_far: str, is_upright: bool) -> bool:
    if SETTING.match(line.text):
        return False
    if line.has_bullet:  # under a key that has a bullet itself, the names are further in
        return line.indent > opening.indent or (is_upright and not opening.has_bullet)
    return line.indent > opening.indent or not so_far or so_far.endswith(tuple(SEPARATORS))


def _other_names(path: Path, name: str, lists: list[Stated]) -> OtherNames:
    """A name that two fields claim is no fault: partners may mean either, and the matcher asks."""
    found: dict[str, dict[str, str]] = {ALSO_CALLED: {}, NOT: {}}
    for line, key, text in lists:
        for other in names_in(text):
            found[key].setdefault(compared := header_key(other), other)
            if key == NOT and compared == header_key(name):
                raise _fault(
                    path, line, f'"{other}" is the name of the field, so it cannot be under "{NOT}". Remove it.'
                )
            if all(compared in each for each in found.values()):
                raise _fault(path, line, f'{name} has "{other}" under both "{ALSO_CALLED}" and "{NOT}". Remove one.')
    return OtherNames(tuple(found[ALSO_CALLED].values()), tuple(found[NOT].values()))


def _field(path: Path, item: list[_Line]) -> IntentField:
    lines, lists = _apart(item)
    start, first = lines[0].number, lines[0].text
    written, colon, opening = first.partition(":")
    if not colon:
        raise _fault(path, start, f"a field needs a colon after its name, as in {EXAMPLE}")
    try:
        name = check_column_name(written.strip("*` "))
    except PipelineError as error:
        raise _fault(path, start, str(error)) from error
    description, column_type, unit = [opening.strip("* ")], None, None
    meaning, rules = list(description), list[Stated]()
    for number, text, *_ in lines[1:]:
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
    if not (any(description) or lists):
        raise _fault(path, start, f'"{name}" has no description. Say what it means after the colon.')
    return IntentField(
        name,
        prose_of(" ".join(description)),
        column_type,
        unit,
        tuple(rules),
        prose_of(" ".join(meaning)),
        *_other_names(path, name, lists),
        lines=tuple(line.number for line in item),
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
