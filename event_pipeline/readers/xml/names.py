"""Finds XML fields that are named by an attribute, as in `<field name="sku">`."""

from collections import Counter
from dataclasses import dataclass, field

from event_pipeline.readers.rows import Ambiguity
from event_pipeline.readers.trees.wrappers import Route
from event_pipeline.schema.formats import FileFormat

VALUE_ATTRIBUTES = ("value", "val", "v")
_NAMING = ("name", "key", "field", "column", "col", "fieldname", "n", "k")
_FIELD_TAGS = frozenset({"field", "column", "col", "cell", "f", "c", "attribute", "attr", "property", "value", "data"})
_MAX_NAMES = 2000
_MAX_SHOWN = 5
_ANSWER, _NAMED, _LISTED = "named_fields", "a column for each name", "a list"


@dataclass
class _Use:
    """Of one attribute, among the children of the elements at one route."""

    names: Counter[str] = field(default_factory=Counter)
    tags: Counter[str] = field(default_factory=Counter)
    parents: int = 0
    repeats_tag: bool = False
    is_ruled_out: bool = False
    parent: int = -1
    siblings: dict[str, str] = field(default_factory=dict)  # the last parent's names, and their tags


class Namings:
    """An attribute names fields if siblings differ in it, and its words come again in the other records."""

    def __init__(self) -> None:
        self._uses: dict[tuple[Route, str], _Use] = {}

    def add(self, route: Route, parent: int, attributes: dict[str, str]) -> None:
        """`parent` counts the elements at the parent's route."""
        for attribute, name in attributes.items():
            key = (route[:-1], attribute.rpartition("}")[2])
            use = self._uses.get(key) or self._uses.setdefault(key, _Use())
            if use.is_ruled_out:
                continue
            if use.parent != parent:
                use.parent, use.parents, use.siblings = parent, use.parents + 1, {}
            use.repeats_tag = use.repeats_tag or route[-1] in use.siblings.values()
            use.siblings[name] = route[-1]
            use.names[name] += 1
            use.tags[route[-1]] += 1
            use.is_ruled_out = len(use.names) > _MAX_NAMES or not any(map(str.isalpha, name))

    def choose(
        self, counts: Counter[Route], attributes: dict[Route, None], file_format: FileFormat
    ) -> tuple[dict[Route, str], list[Ambiguity]]:
        """The attribute that names the element at each route."""
        chosen: dict[Route, str] = {}
        ambiguities = []
        answer = dict(file_format.settled).get(_ANSWER)
        parents = {route[:-1] for route in counts if route[-1].lower() not in VALUE_ATTRIBUTES}
        ranked = sorted(self._uses.items(), key=lambda one: (one[0][1].lower() not in _NAMING, -len(one[1].names)))
        for (parent, attribute), use in ranked:
            routes = [(*parent, tag) for tag in use.tags]
            if use.is_ruled_out or not use.repeats_tag or len(use.names) < 2 or attribute.lower() in VALUE_ATTRIBUTES:
                continue
            if any(route in chosen or counts[route] != use.tags[route[-1]] for route in routes):
                continue
            is_field = all(tag.lower() in _FIELD_TAGS for tag in use.tags)
            is_naming = attribute.lower() in _NAMING
            recurs = len(use.names) * 3 <= use.names.total() * 2 and use.parents > 1
            others = {route[-1][1:].lower() for route in attributes if route[:-1] in routes} - {attribute.lower()}
            is_bare = not parents.intersection(routes) and others <= {*VALUE_ATTRIBUTES, "type", "null"}
            is_all = all(route in routes for route in counts if route[:-1] == parent)
            is_sure = (is_naming and is_field and len(parent) > 1 and (recurs or is_bare)) or (
                recurs and is_bare and (is_naming or (is_field and is_all))
            )
            if is_sure or (recurs and is_all and (is_bare or is_field) and len(parent) == 2 and answer != _LISTED):
                chosen |= dict.fromkeys(routes, attribute)
                ambiguities += [] if is_sure or answer else [_ambiguity(routes[0][-1], attribute, use)]
        return chosen, ambiguities[:1]


def _ambiguity(tag: str, attribute: str, use: _Use) -> Ambiguity:
    shown = ", ".join(f'<{tag} {attribute}="{name[:40]}">' for name in list(use.names)[:_MAX_SHOWN])
    options = {answer: FileFormat(settled=((_ANSWER, answer),)) for answer in (_NAMED, _LISTED)}
    return Ambiguity("named_fields", f"Each record holds only {shown}. Does {attribute} name its columns?", options)
