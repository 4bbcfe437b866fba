"""Finds the organisations that a text names, with a local model."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from event_pipeline.errors import PipelineError
from event_pipeline.processors.base import Enricher, Row

if TYPE_CHECKING:
    from event_pipeline.processors.local_models import LocalModel

DEFAULT_MODEL = "dslim/bert-base-NER"
_WORD = re.compile(r"[\w\u0300-\u036f]+|[^\w\s]")
# The model reads best at about the length of the sentences that it learnt from.
_WINDOW, _MARGIN = 128, 24


class Companies(Enricher):
    name = "companies"
    description = "Lists the organisations that a text names, and gives the first."
    version = "1"
    concurrency: ClassVar[int] = 1  # one call already uses every core

    column: str = Field(description="The text to search.")
    into: str = Field("companies", description="The column for the list.")
    first_into: str = Field("company", description="The column for the first.")
    model: str = Field(DEFAULT_MODEL, description="A name on the Hugging Face hub, or a folder.")

    def needs(self) -> Sequence[str]:
        return [self.column]

    def adds(self) -> Mapping[str, str]:
        if self.into == self.first_into:
            raise PipelineError("`into` and `first_into` must name two columns.")
        return {self.into: "list<text>", self.first_into: "text"}

    def prepare(self) -> None:
        model = self._local()
        if not model.is_by_token or not any(label.endswith("ORG") for label in model.labels):
            raise PipelineError(f"{self.model} does not label words as ORG. Choose a model for named entities.")

    def enrich(self, row: Row) -> Row:
        text = str(row[self.column])
        words = list(_WORD.finditer(text))
        spans: list[list[int]] = []
        is_inside = False
        for word, label in zip(words, self._labels([word[0] for word in words]), strict=True):
            if not label.endswith("ORG"):
                is_inside = False
            elif is_inside and not (label.startswith("B-") and word.start() > spans[-1][1]):
                spans[-1][1] = word.end()
            elif word[0][0].isalnum():
                spans.append(list(word.span()))
                is_inside = True
        names = list(dict.fromkeys(" ".join(text[start:end].split()).rstrip(" ,-&'’") for start, end in spans))
        return {self.into: names, self.first_into: names[0] if names else None}

    def _labels(self, words: list[str]) -> Iterator[str]:
        """Each word has its first token's. Windows overlap, so that no word is read without those around it."""
        model = self._local()
        own = [model.tokens(f" {word}") for word in words]
        tokens, step = [token for each in own for token in each], _WINDOW - 2 * _MARGIN
        starts = range(0, len(tokens), step) if len(tokens) > _WINDOW else range(bool(tokens))
        step = step if len(starts) > 1 else _WINDOW
        windows = [tokens[max(0, start - _MARGIN) : start + step + _MARGIN] for start in starts]
        best = [
            label
            for start, chances in zip(starts, model.chances(windows), strict=True)
            for label in chances[min(start, _MARGIN) :][:step].argmax(-1)
        ]
        for each, place in zip(own, accumulate(map(len, own), initial=0), strict=False):
            yield model.labels[best[place]] if each else "O"

    def _local(self) -> "LocalModel":
        from event_pipeline.processors.local_models import load_model

        return load_model(self.model, self.context.settings.home)
