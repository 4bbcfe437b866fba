"""Asks the model, in one request, which of a few tables a file belongs to."""

from collections.abc import Sequence

from event_pipeline.core.plan.advice.consultation import Consultation
from event_pipeline.core.plan.advice.forms import TablePick
from event_pipeline.core.plan.advice.questions import shown_header
from event_pipeline.llm.masking import mask_all
from event_pipeline.llm.prompts import fenced
from event_pipeline.plans.state import TableState

MAX_TABLES = 20
MAX_NAMES = 60  # of one table's columns, and of the file's headers
NO_TABLE = ""


def pick_table(consultation: Consultation, candidates: Sequence[TableState]) -> str | None:
    """Its name, or NO_TABLE, if the model has no doubt. No cell and no table's name is sent."""
    # In an order that the file's values do not change, so that a layout is asked about once.
    tables = sorted(candidates, key=lambda table: table.name)
    if not tables:
        return None
    hidden = consultation.hidden(*tables)
    told = [
        {
            "number": number,
            "purpose": table.intent and table.intent.purpose,
            "columns": [hidden.name(name) for name in table.types or table.intent_fields][:MAX_NAMES],
        }
        for number, table in enumerate(tables, 1)
    ]
    headers = sorted(shown_header(header, hidden) for header in consultation.arrival.profile.headers[:MAX_NAMES])
    pick = consultation.ask("choose", f"{fenced('tables', mask_all(told))}\n{fenced('headers', headers)}", TablePick)
    if pick is None or pick.confidence != "high":
        return None
    return {0: NO_TABLE, **{number: table.name for number, table in enumerate(tables, 1)}}.get(pick.table)
