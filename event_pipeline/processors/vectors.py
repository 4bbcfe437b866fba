"""Passages' vectors, from the model that matching uses."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

import numpy as np

from event_pipeline.errors import PipelineError
from event_pipeline.matching.embedding import MAX_THREADS, Embedder, Matrix, ModelUnavailable, _locate, unit
from event_pipeline.settings import Settings

WINDOW_TOKENS = 256


class PassageEmbedder(Embedder):
    """It reads a passage where matching reads a header, and keeps no text in memory."""

    def __init__(self, model: str) -> None:
        from tokenizers import Tokenizer

        super().__init__(model)
        files = _locate(model)
        spec = Tokenizer.from_file(str(files[0]))
        spec.padding = spec.truncation = None
        self._tokenizer = spec.compile()
        self.dimensions = len(self._common)
        # Of the files, since a folder's model can be swapped under its name.
        self.fingerprint = hashlib.sha256(b"".join(map(_digest, files))).hexdigest()[:12]

    def embed(self, texts: Sequence[str]) -> Matrix:
        with ThreadPoolExecutor(min(MAX_THREADS, os.cpu_count() or 1)) as threads:
            return np.array(list(threads.map(self._whole, texts)))

    def tokens(self, text: str) -> int:
        return len(self._tokenizer.encode(text).ids)

    def _whole(self, text: str) -> Matrix:
        """What overflows the window is averaged in, not cut off."""
        if len(text) < 2 or self.tokens(text) <= WINDOW_TOKENS:
            return self._run(text)
        middle = len(text) // 2
        return unit(self._whole(text[:middle]) + self._whole(text[middle:]))


def embedder_for(settings: Settings) -> PassageEmbedder:
    model = settings.matching.embedding_model
    if not model:
        raise PipelineError("There is no embedding model. Remove `matching.embedding_model: null`, or name one.")
    try:
        return _loaded(str(settings.home / model) if (settings.home / model).is_dir() else model)
    except ModelUnavailable as error:
        raise PipelineError(
            f'The embedding model "{model}" cannot be loaded: {str(error).rstrip(".")}. '
            "Set `matching.embedding_model` to a folder that holds it, or allow its download."
        ) from None


_loaded = lru_cache(maxsize=1)(PassageEmbedder)


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
