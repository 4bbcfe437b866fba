"""Writes a declaration as an intent, which reads back as exactly that declaration."""

from collections.abc import Iterator

from event_pipeline.matching.escapes import escaped
from event_pipeline.matching.intent import BULLET, KEY, OTHER_HEADERS, RULES
from event_pipeline.matching.other_names import OtherNames, lines_of
from event_pipeline.plans.declaration import Declaration
from event_pipeline.schema.type_syntax import type_text
from event_pipeline.schema.types import Column

# Stars around a description are taken for emphasis, and a rule's name before a colon for a misplaced rule.
_IN_A_MEANING = "|".join((r"\A\*|\*\Z", *(f"(?<={rule}):" for rule in RULES)))


def intent_text(table: str, declaration: Declaration) -> str:
    subject = _subject(declaration.doc) or "<!-- Say what the table is about, and what one row is. -->"
    lines = [f"# {table}", "", subject, "", f"{OTHER_HEADERS}: {declaration.other_headers}", "", "## Fields", ""]
    for column in declaration.columns:
        lines += _field(column)
        lines += (f"  {line}" for line in lines_of(declaration.other_names.get(column.name, OtherNames())))
    return "\n".join((*lines, ""))


def _subject(doc: str) -> str:
    plain = escaped(doc)
    is_misread = plain.startswith("#") or BULLET.fullmatch(plain) or KEY.fullmatch(plain)
    return escaped(doc, r"\A.") if is_misread else plain


def _field(column: Column) -> Iterator[str]:
    yield f"- {column.name}: {escaped(column.doc, _IN_A_MEANING) or '<!-- Say what it means. -->'}"
    yield f"  Type: {type_text(column.type)}"
    pattern = escaped(column.rules.pattern or "", "`")
    # Backticks keep Markdown from hiding a pattern's stars and backslashes.
    pattern = f"`{pattern}`" if set(pattern) & set("*\\") else pattern
    rules = column.rules.replace(values=tuple(escaped(value, "`") for value in column.rules.values), pattern=pattern)
    yield from (f"  {name}: {text}" for name, text in rules.stated.items())
