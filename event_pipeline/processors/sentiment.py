"""Scores a text from -1 to 1, with a local model or one that an integration serves."""

import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from event_pipeline import plugins
from event_pipeline.errors import PipelineError
from event_pipeline.processors.base import Enricher, Row

if TYPE_CHECKING:
    from event_pipeline.processors.local_models import LocalModel

DEFAULT_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_SERVED = {name: make for each in plugins.every() for name, make in each.sentiment_models().items()}
_MODELS = ["A name on the Hugging Face hub", "a folder", *_SERVED]
# Well within the 512 tokens that such models take.
_SERVED_CHARACTERS = 1000
_WORDS = {"negative": -1.0, "neg": -1.0, "neutral": 0.0, "neu": 0.0, "positive": 1.0, "pos": 1.0}


class Sentiment(Enricher):
    name = "sentiment"
    description = "Scores a text from -1 (negative) to 1 (positive)."
    version = "1"
    batch_rows: ClassVar[int] = 32
    concurrency: ClassVar[int] = 1  # one call of a local model already uses every core

    column: str = Field(description="The text to score.")
    into: str = Field("sentiment", description="The column to add.")
    model: str = Field(DEFAULT_MODEL, description=f"{', '.join(_MODELS[:-1])}, or {_MODELS[-1]}.")

    def needs(self) -> Sequence[str]:
        return [self.column]

    def adds(self) -> Mapping[str, str]:
        return {self.into: "double"}

    def prepare(self) -> None:
        if self.model in _SERVED:
            _SERVED[self.model](self.context.settings)
        else:
            self._worths(self._local())

    def enrich_batch(self, rows: Sequence[Row]) -> Sequence[Row]:
        """A long text is scored in pieces, which count by their length."""
        texts = [str(row[self.column]) for row in rows]
        pieces: Sequence[Sequence[Sequence[object]]]
        if self.model in _SERVED:
            pieces = worded = [textwrap.wrap(text, _SERVED_CHARACTERS) for text in texts]
            score = _SERVED[self.model](self.context.settings)
            scores = iter(score([piece for own in worded for piece in own]))
        else:
            model = self._local()
            pieces = windows = [_evenly(model.tokens(text), model.window) for text in texts]
            worths = self._worths(model)
            scores = (float(each @ worths) for each in model.chances([piece for own in windows for piece in own]))
        return [{self.into: _mean(list(islice(scores, len(own))), list(map(len, own)))} for own in pieces]

    def _local(self) -> "LocalModel":
        from event_pipeline.processors.local_models import load_model

        return load_model(self.model, self.context.settings.home)

    def _worths(self, model: "LocalModel") -> list[float]:
        """What each of the model's labels counts for."""
        labels = [label.lower() for label in model.labels]
        if not model.is_by_token and _WORDS.keys() >= set(labels):
            return [_WORDS[label] for label in labels]
        if not model.is_by_token and all(re.fullmatch(r"[1-5] stars?", label) for label in labels):
            return [(int(label[0]) - 3) / 2 for label in labels]
        raise PipelineError(
            f"{self.model} labels texts as {', '.join(labels[:5])}. Choose a model whose labels are negative, neutral "
            "and positive, or 1 to 5 stars."
        )


def _evenly(tokens: list[int], most: int) -> list[list[int]]:
    count = math.ceil(len(tokens) / most)
    return [tokens[len(tokens) * place // count : len(tokens) * (place + 1) // count] for place in range(count)]


def _mean(scores: list[float], weights: list[int]) -> float | None:
    return round(sum(map(math.prod, zip(scores, weights, strict=True))) / sum(weights), 4) if scores else None
