"""Which headers, paths and transforms a plan has a row for, once a reviewer's edits are taken in."""

from event_pipeline.matching.columns import ColumnMatch
from event_pipeline.plans.derivations import Derivation, Unpivot, consumed_keys, steps_of, unpivot_among
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.plan import Suggestion
from event_pipeline.plans.profiles import FileProfile
from event_pipeline.schema.names import header_key
from event_pipeline.schema.types import OTHER


def derived_in_effect(suggestion: Suggestion, edits: Edits) -> dict[str, Derivation]:
    """A transform that was only proposed goes with its match: given a new column, the header loads as written."""
    written = {label: derived for label, derived in edits.derived.items() if derived}
    edited = set(map(header_key, edits.derived))
    undone = edited | consumed_keys(written.values())
    for label in suggestion.proposed:
        choice = edits.choices.get(header_key(label))
        if choice and (choice.new or choice.column in (None, OTHER.name)):
            undone |= consumed_keys([suggestion.derived[label]])
    if unpivot := unpivot_among(suggestion.derived.values()):
        undone |= _with_its_unpivot(unpivot, suggestion, edits, undone)
    standing = {
        label: derived
        for label, derived in suggestion.derived.items()
        if header_key(label) not in edited and undone.isdisjoint(consumed_keys([derived]))
    }
    return standing | written


def _with_its_unpivot(unpivot: Unpivot, suggestion: Suggestion, edits: Edits, undone: set[str]) -> set[str]:
    """An unpivot's two labels stand or go together. It goes if it is replaced, or one of its headers is edited."""
    halves = {label: each for label, each in suggestion.derived.items() if unpivot_among([each])}
    edited = {header_key(label): each for label, each in edits.derived.items()}
    standing = [edited.get(header_key(label), each) for label, each in halves.items()]
    both = consumed_keys(halves.values())
    written = [header for each in edits.derived.values() if each for header in each.headers]
    chosen = [each.source for each in suggestion.match.columns if header_key(each.source) in edits.choices]
    is_gone = (
        any(steps_of(now)[:1] != steps_of(then)[:1] for now, then in zip(standing, halves.values(), strict=True))
        or (both & undone) - consumed_keys(each for each in edited.values() if each)
        or any(unpivot_among([each]) for key, each in edited.items() if key not in map(header_key, halves))
        or unpivot.matching(h for h in (*written, *chosen) if header_key(h) not in both and h not in halves)
    )
    return both if is_gone else set()


def spread_keys(profile: FileProfile, suggestion: Suggestion, edits: Edits) -> set[str]:
    """The structs whose fields fill columns one by one."""
    structs = (profile.of(header) for header in suggestion.spread)
    keys = {header_key(struct.header) for struct in structs if struct.type.kind == "struct" or not struct.filled}
    return keys - edits.choices.keys()


def sources_of(profile: FileProfile, suggestion: Suggestion, edits: Edits) -> list[ColumnMatch]:
    """In the file's order and spelling. Every header is among them, or is used up by one that is."""
    derived, spread = derived_in_effect(suggestion, edits), spread_keys(profile, suggestion, edits)
    order = {header_key(header): place for place, header in enumerate(profile.headers)}
    fields = [label for key in spread for label, path in profile.paths_into(key).items() if not path.is_in_list]
    used_up = consumed_keys(derived.values()) - edits.choices.keys()
    keys = dict.fromkeys([*(key for key in order if key not in used_up), *map(header_key, [*derived, *fields])])
    suggested = {header_key(match.source): match for match in suggestion.match.columns}
    for header in suggestion.spread:
        del suggested[header_key(header)]

    def match_of(key: str) -> ColumnMatch:
        source = profile.columns[key].header
        if key in spread:
            why = ("Each of its fields fills a column.",)
            return ColumnMatch(source=source, decision="map", target=None, confidence=1, evidence=why)
        unmatched = ColumnMatch(source=source, decision="new", target=None, confidence=1)
        return suggested.get(key, unmatched).replace(source=source)

    def place(key: str) -> tuple[int, bool]:
        origin = profile.derivation(key)
        return order.get(
            header_key(origin.headers[0]) if origin and origin.headers else key, len(order)
        ), key not in order

    return [match_of(key) for key in sorted(keys, key=place)]
