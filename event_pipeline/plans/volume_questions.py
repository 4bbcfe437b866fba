"""The question about a delivery that is far out of line with its partner's history."""

from collections.abc import Sequence

from event_pipeline.plans.file_questions import about_delivery
from event_pipeline.plans.plan import Question
from event_pipeline.plans.summaries import counted

_SHOWN = 4


def figures(column: str | None, size: float, usual: float, least: float, most: float, deliveries: int) -> str:
    """Of a column's total, or else of the row count."""
    own = f"an unsigned total of {_number(size)} in {column}" if column else counted(int(size), "row")
    span = f"from {_number(least)} to {_number(most)} in" if least != most else "in each of"
    return f"{own}, against a usual {_number(usual)} ({span} the last {deliveries} deliveries)"


def about_volume(arrival: int, members: int, found: Sequence[str], partner: str, table: str) -> Question:
    subject = f"This delivery of {members} files" if members > 1 else "This delivery"
    more = f"; and {counted(len(found) - _SHOWN, 'more total')}" if len(found) > _SHOWN else ""
    text = (
        f"{subject} is far out of line with what {partner} sends to {table}. It has {'; '.join(found[:_SHOWN])}{more}. "
        "Approve it if it is right, and the next of this size loads unasked. Otherwise reject it, and have it sent "
        "again."
    )
    return about_delivery("volume", text, f"{arrival} {text}")


def _number(value: float) -> str:
    return f"{value:,.2f}".removesuffix(".00") if value >= 1 else f"{value:.3g}"
