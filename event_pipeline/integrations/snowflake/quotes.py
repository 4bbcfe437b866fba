"""Names and text as they stand in Snowflake's SQL. Values are bound instead, wherever Snowflake allows it."""

import re

_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
_ESCAPES = str.maketrans({"\\": "\\\\", "'": "''", "\n": "\\n", "\r": "\\r", "\0": "\\x00"})


def stored_name(name: str) -> str:
    """As Snowflake reads a name that a person types: a plain one in upper case, a quoted or odd one as it is."""
    if len(name) > 2 and name[0] == name[-1] == '"':
        return name[1:-1].replace('""', '"')
    return name.upper() if _PLAIN.fullmatch(name) else name


def identifier(*parts: str) -> str:
    """Always quoted, and dotted if there are several parts. `price` gives `"PRICE"`, which `price` finds."""
    return ".".join('"' + stored_name(part).replace('"', '""') + '"' for part in parts)


def literal(text: str) -> str:
    """For DDL, which takes no bound values."""
    return f"'{text.translate(_ESCAPES)}'"


def name_literal(name: str) -> str:
    """For a property that takes an object's name as text, such as EXTERNAL_VOLUME."""
    stored = stored_name(name)
    return literal(stored if _PLAIN.fullmatch(stored) and stored == stored.upper() else identifier(name))
