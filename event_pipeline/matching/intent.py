"""Reads intents: plain-English pages that say what a table is about and what its fields mean."""

import re
from dataclasses import dataclass
from pathlib import Path

from event_pipeline.errors import PipelineError
from event_pipeline.matching.prompts import prompt_folders
from event_pipeline.schema.names import check_column_name, check_table_name
from event_pipeline.schema.types import ColumnType, parse_type

BULLET = re.compile(r"(?:[-*+•]|\d+[.)])\s+(.*)")
SETTING = re.compile(r"(type|unit)\s*:(.*)", re.IGNORECASE)
EXAMPLE = '"- field_name: What it means."'


@dataclass(frozen=True)
class IntentField:
    name: str
    description: str
    type: ColumnType | None = None
    unit: str | None = None


@dataclass(frozen=True)
class Intent:
    table: str
    purpose: str
    fields: tuple[IntentField, ...]


def load_intents(home: Path) -> dict[str, Intent]:
    """Every intent by table name. A file in the home replaces the packaged one of its name."""
    paths = {
        path.stem.lower(): path
        for folder in reversed(prompt_folders(home))
        for path in sorted((folder / "tables").glob("*.md"))
        if not path.name.startswith((".", "~")) and path.stem.lower() != "readme"
    }
    return {table: read_intent(path) for table, path in paths.items()}


def read_intent(path: Path) -> Intent:
    try:
        table = check_table_name(path.stem)
    except PipelineError as error:
        raise PipelineError(f"{path}: an intent is named after its table. Rename it: {error}") from error
    purpose, items = _sections(path)
    fields: dict[str, IntentField] = {}
    for item in items:
        field = _field(path, item)
        if fields.setdefault(field.name, field) is not field:
            raise _fault(path, item[0][0], f'"{field.name}" is described twice. Remove one.')
    if not purpose and not fields:
        raise _fault(path, 1, 'the intent is empty. Say what the table is about, then list fields under "## Fields".')
    return Intent(table, purpose, tuple(fields.values()))


def _sections(path: Path) -> tuple[str, list[list[tuple[int, str]]]]:
    """The prose, and the numbered lines of each item under the Fields heading."""
    purpose: list[str] = []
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
            purpose.append(text)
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
    return " ".join(purpose), items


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
    for number, text in lines[1:]:
        if not (setting := SETTING.fullmatch(text)):
            description.append(text)
        elif setting[1].lower() == "unit":
            unit = setting[2].strip("`. ") or None
        else:
            try:
                column_type = parse_type(setting[2].strip("`. "))
            except PipelineError as error:
                raise _fault(path, number, str(error)) from error
    if not any(description):
        raise _fault(path, start, f'"{name}" has no description. Say what it means after the colon.')
    return IntentField(name, " ".join(description).strip(), column_type, unit)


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
