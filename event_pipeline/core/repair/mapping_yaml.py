"""Writes and reads mappings as YAML."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from event_pipeline.core.commit.recovery import recover_idle
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.repair.mapping_file import ColumnSpec, LayoutSpec, MappingFile, TableSpec
from event_pipeline.core.views.tables import history, table_names
from event_pipeline.errors import PipelineError
from event_pipeline.ledger import registry
from event_pipeline.schema.types import OTHER

MAX_BYTES = 16 * 2**20
MAX_FAULTS = 20

Place = tuple[str | int, ...]


def export(pipeline: Pipeline, table: str | None = None) -> str:
    """It has no time, version or plan in it, and is sorted, so equal mappings give equal text."""
    recover_idle(pipeline.ledger, pipeline.lake)
    tables = {name: _table_spec(pipeline, name) for name in ([table] if table else table_names(pipeline.ledger))}
    with pipeline.ledger.read() as db:
        partners = sorted({partner for spec in tables.values() for partner in spec.partners})
        answers: dict[str, Any] = {each: dict(sorted(registry.answers_of(db, each).items())) for each in partners}
    whole = MappingFile.model_construct(format=1, tables=tables, answers={p: a for p, a in answers.items() if a})
    written = whole.model_dump(mode="json", exclude_defaults=True)
    return yaml.safe_dump(written, sort_keys=False, allow_unicode=True, width=2**20)


def read(path: Path) -> MappingFile:
    lines: dict[Place, int] = {}
    try:
        with path.open("rb") as stream:
            text = stream.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise PipelineError(f"{path} is larger than {MAX_BYTES:,} bytes. Export one table at a time.")
        root = yaml.compose(text, yaml.SafeLoader)
        if not isinstance(root, yaml.MappingNode):
            raise PipelineError(f"{path}: expected `format:` and `tables:`, as `mappings export` writes them.")
        whole = MappingFile.model_validate(_plain(root, (), lines, set()))
        faults = [(("tables", name, *at), cause) for name, spec in whole.tables.items() for at, cause in spec.faults()]
    except OSError as error:
        raise PipelineError(f"{path} cannot be read: {error.strerror}.") from None
    except RecursionError:
        raise PipelineError(f"{path} is nested too deeply to be a mappings file.") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        raise PipelineError(f"{path}{place}: this is not valid YAML: {getattr(error, 'problem', error)}.") from None
    except ValidationError as error:
        faults = [
            (fault["loc"], "there is no such key" if fault["type"] == "extra_forbidden" else fault["msg"])
            for fault in error.errors()
        ]
    if faults:
        raise PipelineError("\n".join(f"{path}{_explained(*fault, lines)}" for fault in faults[:MAX_FAULTS]))
    return whole


def _table_spec(pipeline: Pipeline, name: str) -> TableSpec:
    [latest] = history(pipeline.ledger, name, last=1)
    partners: dict[str, list[LayoutSpec]] = {}
    for stored in sorted(pipeline.table_state(name).mappings, key=lambda stored: (stored.partner, stored.layout)):
        partners.setdefault(stored.partner, []).append(LayoutSpec.of(stored.layout, stored.mapping))
    filled = (column for column in latest.schema.columns if not column.processor and column.name != OTHER.name)
    return TableSpec.model_construct(
        doc=latest.schema.doc,
        other_headers=latest.schema.other_headers,
        columns={column.name: ColumnSpec.of(column) for column in filled},
        partners={partner: tuple(layouts) for partner, layouts in partners.items()},
    )


def _plain(node: yaml.Node, place: Place, lines: dict[Place, int], seen: set[int]) -> Any:
    """Scalars stay as they were typed: YAML's own reading makes the header `no` false, and `010` eight."""
    lines.setdefault(place, node.start_mark.line + 1)
    if isinstance(node, yaml.ScalarNode):
        is_index = place[-2:-1] == ("steps",) and node.tag.endswith(":int") and node.value.isdecimal()
        return None if node.tag.endswith(":null") else int(node.value) if is_index else node.value
    if id(node) in seen:
        raise yaml.MarkedYAMLError(problem="anchors are not read here, so write it out", problem_mark=node.start_mark)
    seen.add(id(node))
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*place, number), lines, seen) for number, item in enumerate(node.value)]
    found = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode) or key.value in found:
            problem = f'"{key.value}" comes twice' if isinstance(key, yaml.ScalarNode) else "a key must be text"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        lines[*place, key.value] = key.start_mark.line + 1
        found[key.value] = _plain(value, (*place, key.value), lines, seen)
    return found


def _explained(place: Place, cause: str, lines: dict[Place, int]) -> str:
    line = next(lines[place[:length]] for length in range(len(place), -1, -1) if place[:length] in lines)
    steps = " > ".join(f"#{step + 1}" if isinstance(step, int) else step for step in place if step != "[key]")
    return f", line {line}: {steps}: {cause.removeprefix('Value error, ').rstrip('.')}."
