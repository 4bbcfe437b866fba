"""Turns short texts into vectors with an ONNX sentence model, from a folder or the model hub."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from event_pipeline.matching.remembered import Remembered

Matrix = NDArray[np.floating[Any]]

TOKENIZER = "tokenizer.json"
NETWORKS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
HUB_SECONDS = 8
MAX_TOKENS = 32
MAX_THREADS = 4
MAX_REMEMBERED = 10_000
# What unrelated words share is taken out of every vector, so that 0 means "unrelated" whatever the model.
UNRELATED = "apple river slowly justice seven window purple engine whisper tax kitten north verb metal sleep choir"


class ModelUnavailable(Exception):
    """The message says why, for a note on the match."""


class Embedder:
    def __init__(self, model: str) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # texts are short, so threads take a text each
        options.log_severity_level = 3
        self._vectors = Remembered[str, Matrix](MAX_REMEMBERED)
        try:
            tokenizer, network = _locate(model)
            spec = Tokenizer.from_file(str(tokenizer))
            spec.padding, spec.truncation = None, Truncation(max_length=MAX_TOKENS)
            self._tokenizer = spec.compile()
            self._session = onnxruntime.InferenceSession(str(network), options, providers=["CPUExecutionProvider"])
            self._inputs = [given.name for given in self._session.get_inputs()]
            self._common = np.mean([self._run(word) for word in UNRELATED.split()], axis=0)
        except Exception as error:  # the hub, the tokenizer and the runtime share no narrower base class
            raise ModelUnavailable(str(error).strip().partition("\n")[0][:200] or type(error).__name__) from error

    def embed(self, texts: Sequence[str]) -> Matrix:
        """One unit vector a row."""
        return np.array(self._vectors.answers(texts, self._centred))

    def _centred(self, texts: Sequence[str]) -> list[Matrix]:
        with ThreadPoolExecutor(min(MAX_THREADS, os.cpu_count() or 1)) as threads:
            return [unit(vector - self._common) for vector in threads.map(self._run, texts)]

    def _run(self, text: str) -> Matrix:
        # One text at a time: a quantised model scales by the batch, so a vector would depend on its neighbours.
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        return unit(np.atleast_2d(output).mean(axis=0, dtype=np.float64))


def unit(vectors: Matrix) -> Matrix:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def _locate(model: str) -> tuple[Path, Path]:
    folder = Path(model).expanduser()
    if not folder.is_dir() and not folder.is_absolute() and not model.startswith("."):
        return _cached(model) or _fetched(model)
    for network in NETWORKS:
        if (folder / network).is_file() and (folder / TOKENIZER).is_file():
            return folder / TOKENIZER, folder / network
    raise FileNotFoundError(f"it is not a folder with {TOKENIZER} and model.onnx")


def _cached(model: str) -> tuple[Path, Path] | None:
    from huggingface_hub import try_to_load_from_cache

    tokenizer = try_to_load_from_cache(model, TOKENIZER)
    for name in NETWORKS:
        if isinstance(tokenizer, str) and isinstance(network := try_to_load_from_cache(model, name), str):
            return Path(tokenizer), Path(network)
    return None


def _fetched(model: str) -> tuple[Path, Path]:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.errors import EntryNotFoundError

    for name in NETWORKS:
        try:
            # A download retries for a long time; this one request tells quickly whether the hub answers.
            get_hf_file_metadata(hf_hub_url(model, name), timeout=HUB_SECONDS)
        except EntryNotFoundError:
            continue
        return Path(hf_hub_download(model, TOKENIZER)), Path(hf_hub_download(model, name))
    raise FileNotFoundError("it has no ONNX file")
