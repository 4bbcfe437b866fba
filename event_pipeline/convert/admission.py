"""The rules that a file's rows must meet to load as planned. The planner tries them, and the load has the last word."""

from event_pipeline.convert.conversion import Conversion
from event_pipeline.plans.mapping import ReadSpec
from event_pipeline.plans.near_spellings import near_spellings
from event_pipeline.plans.state import TableState
from event_pipeline.settings import QuarantineSettings


def objection(
    seen: Conversion, read_spec: ReadSpec, table: TableState, quarantine: QuarantineSettings, is_whole: bool = True
) -> str | None:
    """Why the file needs a full plan, if it does. The share of bad rows counts only once all have been seen."""
    if seen.replan:
        return seen.replan
    if is_whole and not read_spec.accepts_bad_rows and quarantine.is_exceeded(seen.counted, seen.wanted):
        return f"{seen.counted:,} of its {seen.wanted:,} rows are bad"
    if not read_spec.is_profiled and any(
        near_spellings(texts, table.types.rules[column].values) for column, texts in seen.unlisted.items()
    ):
        return "some values are spelled nearly as allowed ones"
    if not read_spec.is_profiled and any(seen.filled[column] for column in table.unfilled):
        return "it brings a column's first values"
    return None
