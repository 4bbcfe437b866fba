"""Which headers, paths and transforms a plan has a row for, once a reviewer's edits are taken in."""

from event_pipeline.matching.columns import ColumnMatch
from event_pipeline.plans.derivations import Derivation, consumed_keys
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.plan import Suggestion
from event_pipeline.plans.profiles import FileProfile
from event_pipeline.schema.names import header_key


def derived_in_effect(suggestion: Suggestion, edits: Edits) -> dict[str, Derivation]:
    """A transform that was only proposed goes with its match: given a new column, the header loads as written."""
    written = {label: derived for label, derived in edits.derived.items() if derived}
    edited = set(map(header_key, edits.derived))
    undone = edited | consumed_keys(written.values())
    for label in suggestion.proposed:
        choice = edits.choices.get(header_key(label))
        if choice and (choice.new or not choice.column):
            undone |= consumed_keys([suggestion.derived[label]])
    standing = {
        label: derived
        for label, derived in suggestion.derived.items()
        if header_key(label) not in edited and undone.isdisjoint(consumed_keys([derived]))
    }
    return standing | written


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
