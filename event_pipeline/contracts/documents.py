"""A contract's YAML, read within limits and checked by the standard's own model."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from open_data_contract_standard.model import OpenDataContractStandard
from pydantic import ValidationError

from event_pipeline.errors import PipelineError

MAX_BYTES = 4 * 2**20
MAX_DEPTH = 60
_MAX_FAULTS = 10

_Place = tuple[str | int, ...]
_NULLS = ("", "~", "null", "Null", "NULL")
# A reader of YAML 1.2 takes more for numbers than PyYAML does, such as 1e3 and 09.
_LIKE_A_NUMBER = re.compile(r"[-+.]?[0-9][0-9a-fA-Fox.+-]*")


def read_document(path: Path) -> dict[str, Any]:
    """Every scalar is null or text, as it was typed: YAML's own reading makes the value `NO` false, and `010` eight."""
    lines: dict[_Place, int] = {}
    try:
        with path.open("rb") as stream:
            text = stream.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise PipelineError(f"{path} is larger than {MAX_BYTES:,} bytes. Keep only the schema that you need.")
        document = _only_document(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)), lines)
    except OSError as error:
        raise PipelineError(f"{path} cannot be read: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise PipelineError(f"{path}{line}: this YAML cannot be read: {error.problem}.") from None
    except yaml.YAMLError:
        raise PipelineError(f"{path} is not YAML text. Save the contract as UTF-8.") from None
    _check_standard(path, document)
    try:
        OpenDataContractStandard.model_validate(document)
    except ValidationError as error:
        faults = (f"{path}{_explained(fault, lines)}" for fault in error.errors()[:_MAX_FAULTS])
        raise PipelineError("\n".join(dict.fromkeys(faults))) from None
    return document


def as_yaml(document: dict[str, Any]) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def is_true(value: object) -> bool:
    """In each spelling that the standard's model takes."""
    return str(value).lower() in ("true", "yes", "on", "t", "y", "1")


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        needs_quotes = not text.isprintable() or _LIKE_A_NUMBER.fullmatch(text)
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if needs_quotes else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def _only_document(events: Iterator[Any], lines: dict[_Place, int]) -> Any:
    document = None
    for event in events:
        if isinstance(event, yaml.DocumentStartEvent):
            if lines:
                raise _refusal(event, "a second document starts here. Keep one contract in each file")
            document = _value(next(events), events, (), lines)
    return document


def _value(event: Any, events: Iterator[Any], place: _Place, lines: dict[_Place, int]) -> Any:
    lines.setdefault(place, event.start_mark.line + 1)
    if isinstance(event, yaml.AliasEvent):
        raise _refusal(event, f"aliases such as *{event.anchor} are not followed. Write out what it stands for")
    if isinstance(event, yaml.ScalarEvent):
        if event.style in ("|", ">"):  # its line breaks are only the file's layout
            return (
                " ".join(event.value.split()) if place[-1:] in [("description",), ("purpose",)] else event.value.strip()
            )
        return None if not event.style and event.value in _NULLS else event.value
    if len(place) >= MAX_DEPTH:
        raise _refusal(event, f"it is nested more than {MAX_DEPTH} deep")
    if isinstance(event, yaml.SequenceStartEvent):
        items: list[Any] = []
        while not isinstance(item := next(events), yaml.SequenceEndEvent):
            items.append(_value(item, events, (*place, len(items)), lines))
        return items
    found: dict[str, Any] = {}
    while not isinstance(key := next(events), yaml.MappingEndEvent):
        if not isinstance(key, yaml.ScalarEvent):
            raise _refusal(key, "a key must be plain text")
        if key.value in found:
            raise _refusal(key, f'"{key.value}" comes twice. Remove one')
        found[key.value] = _value(next(events), events, (*place, key.value), lines)
    return found


def _refusal(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


def _check_standard(path: Path, document: Any) -> None:
    if not isinstance(document, dict) or document.get("kind") != "DataContract":
        raise PipelineError(
            f"{path} is not in the Open Data Contract Standard, whose contracts have the line `kind: DataContract`."
        )
    if not str(version := document.get("apiVersion") or "v3").lstrip("v").startswith("3"):
        raise PipelineError(f"{path} has the apiVersion {version}. Convert it to version 3 of the standard.")


def _explained(fault: Any, lines: dict[_Place, int]) -> str:
    place = next(fault["loc"][:length] for length in range(len(fault["loc"]), -1, -1) if fault["loc"][:length] in lines)
    causes = {"extra_forbidden": "the standard has no such key", "model_type": "it should hold keys and their values"}
    return f", line {lines[place]}: {'.'.join(map(str, place))}: {causes.get(fault['type'], fault['msg'])}."
