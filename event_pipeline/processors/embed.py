"""Gives a text its vector, from the model that matching uses."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from pydantic import Field

from event_pipeline.processors.base import Enricher, Row
from event_pipeline.processors.vectors import embedder_for


class Embed(Enricher):
    name = "embed"
    description = "Gives a text its vector, from the embedding model that matching uses."
    version = "1"
    batch_rows: ClassVar[int] = 64
    concurrency: ClassVar[int] = 1  # one call already uses every core

    column: str = Field(description="The text to embed.")
    into: str = Field("embedding", description="The column to add.")

    def needs(self) -> Sequence[str]:
        return [self.column]

    def adds(self) -> Mapping[str, str]:
        return {self.into: "list<double>"}

    def prepare(self) -> None:
        embedder_for(self.context.settings)

    def enrich_batch(self, rows: Sequence[Row]) -> Sequence[Row]:
        vectors = embedder_for(self.context.settings).embed([str(row[self.column]) for row in rows])
        return [{self.into: vector} for vector in vectors.tolist()]
