"""A processor's properties as they may be stored and shown: without its secrets."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, quote_plus

from pydantic import BaseModel, SecretBytes, SecretStr

from event_pipeline.errors import PipelineError
from event_pipeline.processors.base import Processor

HIDDEN = "**********"
LONGEST_ERROR = 500


def shown_properties(processor: Processor) -> dict[str, Any]:
    """As JSON data, in which a secret is only stars. So a new key changes nothing that is derived from this."""
    return _ordered(processor.model_dump(mode="json", by_alias=True), processor.model_dump(by_alias=True))


def plain_properties(processor: Processor, given: dict[str, Any]) -> dict[str, Any]:
    """Those of the `given` properties that hold no secret, as JSON data."""
    secret = {type(processor).model_fields[name].alias or name for name, value in processor if any(_secrets(value))}
    return {name: value for name, value in shown_properties(processor).items() if name in given.keys() - secret}


def described_properties(kind: type[Processor]) -> list[dict[str, Any]]:
    schema = kind.model_json_schema()
    return [
        {
            "name": name,
            "type": _type_name(part, schema.get("$defs", {})),
            "required": name in schema.get("required", ()),
            "default": HIDDEN if "writeOnly" in str(part) and part.get("default") else part.get("default"),
            "description": part.get("description", ""),
        }
        for name, part in schema["properties"].items()
    ]


def explained(processor: Processor, error: BaseException) -> str:
    """The error on one line. Clients quote the address or header that they were given, so secrets are taken out."""
    text = str(error) if isinstance(error, PipelineError) else f"{type(error).__name__}: {error}".removesuffix(": ")
    for secret in sorted(filter(None, _secrets(processor)), key=len, reverse=True):
        for spelling in (secret, quote(secret), quote(secret, safe=""), quote_plus(secret), repr(secret)[1:-1]):
            text = text.replace(spelling, HIDDEN)
    return " ".join(text.split())[:LONGEST_ERROR].encode(errors="replace").decode().rstrip(".")


def _secrets(value: Any) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, SecretBytes):
        yield value.get_secret_value().decode(errors="replace")
    elif isinstance(value, BaseModel | dict):
        yield from _secrets(list(dict(value).values()))
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from _secrets(item)


def _ordered(data: Any, original: Any) -> Any:
    """A set is dumped in another order by each process."""
    if isinstance(original, dict) and isinstance(data, dict):
        return {key: _ordered(item, each) for (key, item), each in zip(data.items(), original.values(), strict=True)}
    return sorted(data, key=repr) if isinstance(original, set | frozenset) else data


def _type_name(part: dict[str, Any], definitions: dict[str, Any]) -> str:
    if "$ref" in part:
        part = definitions[part["$ref"].rpartition("/")[2]]
    if "anyOf" in part:
        return " or ".join(_type_name(each, definitions) for each in part["anyOf"] if each.get("type") != "null")
    if "enum" in part:
        return " or ".join(map(str, part["enum"]))
    return "secret" if part.get("writeOnly") else part.get("type", "any")
