"""Which of a remap's edits concern one stored mapping, and which of its headers they touch."""

from collections.abc import Mapping as Lookup

from event_pipeline.errors import PipelineError
from event_pipeline.plans.derivations import steps_of, unpivot_among
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.mapping import Mapping
from event_pipeline.schema.names import header_key


def edits_for(mapping: Mapping, edits: Edits) -> Edits:
    """Those about this layout's headers."""
    present = {header_key(header) for entry in mapping.entries for header in (entry.source, *entry.headers)}
    unpivot = unpivot_among(edits.derived.values())
    if unpivot and unpivot.matching(header for entry in mapping.entries for header in entry.headers):
        present |= {header_key(unpivot.values_header), header_key(unpivot.names_header)}
    derived = {
        label: each
        for label, each in edits.derived.items()
        if present.issuperset(map(header_key, each.headers if each else [label]))
    }
    present |= set(map(header_key, derived))
    return Edits(
        choices={key: choice for key, choice in edits.choices.items() if key in present},
        types={key: kind for key, kind in edits.types.items() if key in present},
        zones={key: zone for key, zone in edits.zones.items() if key in present},
        derived=derived,
        answers=edits.answers,
    )


def newly_unpivoted(mapping: Mapping, edits: Edits) -> set[str]:
    """The keys of the entries whose headers an unpivot among the edits takes."""
    before = unpivot_among(mapping.derived.values())
    edited = {header_key(label): each for label, each in edits.derived.items()}
    halves = [(e.derived, edited.get(e.key, e.derived)) for e in mapping.entries if unpivot_among([e.derived])]
    if any(steps_of(old)[:1] != steps_of(new)[:1] for old, new in halves):
        raise PipelineError(
            "Files with different headers share this unpivot, so a remap cannot change it. Roll the table back to "
            "before it, or unload the files and edit the plan of the next."
        )
    unpivot = None if before else unpivot_among(edits.derived.values())
    return {entry.key for entry in mapping.entries if unpivot and unpivot.matching(entry.headers)}


def reasked_topics(answers: Lookup[str, str]) -> set[str]:
    return {asked.partition(".")[0] for asked in answers if not asked.endswith((".strays", ".unit", ".type"))}


def headers_concerned(mapping: Mapping, edits: Edits, reasked: set[str]) -> set[str]:
    """With those that share a transform with them."""
    groups = [set(map(header_key, entry.headers)) for entry in mapping.entries]
    found = {header_key(header) for each in edits.derived.values() if each for header in each.headers}
    found |= edits.keys & set().union(*groups)
    found = found.union(
        *(group for e, group in zip(mapping.entries, groups, strict=True) if e.key in edits.keys | reasked)
    )
    return found.union(*(group for group in groups if group & found))
