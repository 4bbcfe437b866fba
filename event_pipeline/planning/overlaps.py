"""A file repeats some rows that its partner has sent before."""

from dataclasses import dataclass

from event_pipeline.planning.explaining import counted
from event_pipeline.planning.plan import Question

ADD_ALL, ADD_NEW, REPLACE_PERIOD = "add_all", "add_new", "replace_period"
_NAMED_FILES = 3
# A replacement that takes out more than this, beside what the file brings, may come from one mistyped date.
_USUAL_LOSS = 0.2


@dataclass(frozen=True)
class Replacement:
    column: str
    first: str
    last: str
    rows: int  # that it would take out
    lost: int  # of those, the ones that the file does not bring back as they are


@dataclass(frozen=True)
class OverlapCounts:
    rows: int
    repeated: int
    files: tuple[str, ...]
    replacement: Replacement | None
    is_thinned: bool = False  # another engine has deleted rows of those files, perhaps the very ones


def answer_key(table: str) -> str:
    return f"overlap.{table}"


def settle(counts: OverlapCounts, answered: str | None, remembered: str | None) -> str | None:
    """None where a person must say."""
    remembered = None if counts.is_thinned else remembered
    choice, period = (answered or remembered or "").removesuffix("_once"), counts.replacement
    if choice == REPLACE_PERIOD and not (period and (answered or period.lost <= _USUAL_LOSS * counts.rows)):
        return None
    return choice or None


def about_overlap(counts: OverlapCounts, table: str) -> Question:
    more = len(counts.files) - _NAMED_FILES
    names = ", ".join(counts.files[:_NAMED_FILES]) + (f" and {counted(more, 'more file')}" if more > 0 else "")
    text = (
        f"{counts.repeated:,} of its {counted(counts.rows, 'row')} are in {table} already, from {names}. "
        f"`{ADD_NEW}` adds only the other {counts.rows - counts.repeated:,}. "
    )
    text += (
        "Another engine has since deleted some of those files' rows, and that would not put them back. "
        * counts.is_thinned
    )
    if period := counts.replacement:
        text += (
            f"`{REPLACE_PERIOD}` puts this file in place of the {counted(period.rows, 'row')} that they have with "
            f"{period.column} from {period.first} to {period.last}; this file changes or lacks {period.lost:,}. "
        )
    text += f"`{ADD_ALL}` loads the repeated rows a second time. The answer is remembered, unless it ends in _once."
    choices = (ADD_ALL, ADD_NEW, *[REPLACE_PERIOD] * bool(period))
    return Question(
        id="overlap",
        kind="overlap",
        text=text,
        options=(*choices, *(f"{choice}_once" for choice in choices)),
        about_file=True,
        remedy=f"{counts.repeated} {period and period.rows}",
        remember_as=answer_key(table),
    )
