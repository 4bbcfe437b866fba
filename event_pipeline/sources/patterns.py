"""What a file's path under its source says: whether it is wanted, who sent it and which table it fills."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from event_pipeline.errors import PipelineError
from event_pipeline.schema.names import check_table_name
from event_pipeline.settings.sources import PLACEHOLDER, SourceSettings


class Unfit(PipelineError):
    """The path does not follow the source's `folders`."""


def is_wanted(path: str, include: Sequence[str], exclude: Sequence[str]) -> bool:
    is_included = not include or any(matches(path, pattern) for pattern in include)
    return is_included and not any(matches(path, pattern) for pattern in exclude)


def matches(path: str, pattern: str) -> bool:
    """As in .gitignore, but blind to case: a bare name matches at any depth, and a folder covers all that it holds."""
    names, parts = path.lower().split("/"), pattern.lower().strip("/").split("/")
    if "/" not in pattern.rstrip("/"):
        parts.insert(0, "**")
    depths = {0}
    for part in parts:
        if part == "**":
            depths = set(range(min(depths), len(names) + 1))
        elif not (depths := {at + 1 for at in depths if at < len(names) and fnmatchcase(names[at], part)}):
            return False
    return not pattern.endswith("/") or min(depths) < len(names)


def destination(path: str, source: SourceSettings) -> tuple[str | None, str | None]:
    """The partner and the table, as far as the source says. Raises Unfit."""
    names = path.split("/")
    if source.folders is None:
        return source.partner or (names[0] if len(names) > 1 else None) or None, None
    unfit = f"its path does not fit the source's folders, {source.folders}. Move it, or exclude it in the settings."
    parts, found = source.folders.split("/"), {}
    if len(names) < len(parts) or (len(names) > len(parts) and parts[-1] != "**"):
        raise Unfit(unfit)
    for name, part in zip(names, parts, strict=False):
        if holder := PLACEHOLDER.fullmatch(part):
            value = re.fullmatch(f"{re.escape(holder[1])}(.+){re.escape(holder[3])}", name, re.IGNORECASE)
            if value is None or not value[1].strip():
                raise Unfit(unfit)
            found[holder[2]] = value[1]
        elif not fnmatchcase(name.lower(), part.lower()):
            raise Unfit(unfit)
    return source.partner or found.get("partner"), _table(found["table"], source) if "table" in found else None


def _table(folder: str, source: SourceSettings) -> str:
    """A folder cannot choose the namespace."""
    try:
        return check_table_name(f"{source.namespace}.{re.sub(r'[ .-]+', '_', folder.strip().lower())}")
    except PipelineError:
        raise Unfit(f'its folder "{folder}" cannot name a table. Use letters, digits and _ in its name.') from None
