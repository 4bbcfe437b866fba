"""Answers questions in plain English, from the tables or from documents."""

from __future__ import annotations

from typing import TYPE_CHECKING

from event_pipeline.plugins import Command, Integration

if TYPE_CHECKING:
    from pydantic import BaseModel


class Ask(Integration):
    section = "ask"
    commands = (
        Command("ask", f"{__name__}.commands", "Answer a question in plain English, from tables or documents."),
    )

    def section_model(self) -> type[BaseModel]:
        from event_pipeline.integrations.ask.settings import AskSettings

        return AskSettings


integration = Ask()
