"""The forms of the model's answers. They are part of a cached answer's key, so a change here asks afresh."""

from typing import Literal

from pydantic import BaseModel, Field

Confidence = Literal["high", "medium", "low"]


class HeaderAdvice(BaseModel):
    header: int = Field(description="The header's number.")
    reason: str = Field(description="One short sentence.")
    column: str = Field(description="The one of the free_columns that the header fills, or empty if it fills none.")
    confidence: Confidence
    new_name: str = Field(description="For a new column, its name in snake_case; otherwise empty.")
    description: str = Field(description="For a new column, what it means; otherwise empty.")


class Advice(BaseModel):
    headers: list[HeaderAdvice]
    absent: list[str] = Field(description="The free_columns that no header of the file holds, without any doubt.")
    maybe_present: list[str] = Field(description="The free_columns that you gave to no header, but one may hold.")
    belongs: Literal["yes", "no", "unsure"] = Field(description="Whether its rows are the table's kind of thing.")
    table_name: str = Field(description="For a new table, its name in snake_case; otherwise empty.")
    table_description: str = Field(description="For a new table, what one row is; otherwise empty.")


class Confirmation(BaseModel):
    same: list[int] = Field(description="The numbers of the pairs that certainly mean the same.")
    absent: list[str] = Field(description="The empty_columns that certainly none of the other_headers holds.")
    belongs: bool = Field(description="Whether the file's rows are certainly the table's kind of thing.")


class TablePick(BaseModel):
    table: int = Field(description="The number of the table that the file belongs to, or 0 if it belongs to none.")
    confidence: Confidence
