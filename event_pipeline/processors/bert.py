"""Runs a BERT or DistilBERT classifier from its safetensors, in numpy."""

import json
import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# A layer's parts: query, key, value, their output, its norm, the way up, the way down, and its norm.
_LAYERS = {
    "bert": (
        "encoder.layer",
        "attention.self.query attention.self.key attention.self.value attention.output.dense "
        "attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm",
    ),
    "distilbert": (
        "transformer.layer",
        "attention.q_lin attention.k_lin attention.v_lin attention.out_lin sa_layer_norm ffn.lin1 ffn.lin2 "
        "output_layer_norm",
    ),
}
_NUMBERS = {"F32": "<f4", "F16": "<f2"}


def can_run(config: dict[str, Any]) -> bool:
    is_plain = config.get("position_embedding_type", "absolute") == "absolute"
    return (
        config.get("model_type") in _LAYERS
        and config.get("hidden_act", config.get("activation")) == "gelu"
        and is_plain
    )


class Bert:
    def __init__(self, config: dict[str, Any], path: Path) -> None:
        self._kind = config["model_type"]
        self._weights = {name.removeprefix(f"{self._kind}."): values for name, values in _tensors(path).items()}
        self._heads = config.get("num_attention_heads") or config["n_heads"]
        self._depth = config.get("num_hidden_layers") or config["n_layers"]
        self._epsilon = config.get("layer_norm_eps", 1e-12)
        self._is_by_token = config["architectures"][0].endswith("ForTokenClassification")

    def logits(self, texts: Sequence[Sequence[int]]) -> list[Floats]:
        """For each text, one for each label, or a row of them for each token."""
        states = self.states(texts)
        if self._is_by_token:
            return [self._linear("classifier", each) for each in states]
        first = np.stack([each[0] for each in states])
        if self._kind == "bert":
            return list(self._linear("classifier", np.tanh(self._linear("pooler.dense", first))))
        return list(self._linear("classifier", np.maximum(self._linear("pre_classifier", first), 0)))

    def states(self, texts: Sequence[Sequence[int]]) -> list[Floats]:
        """The texts lie end to end, with no padding. Only attention takes them apart."""
        spans = [slice(*ends) for ends in pairwise(accumulate(map(len, texts), initial=0))]
        places = np.concatenate([np.arange(len(ids)) for ids in texts])
        x = self._weights["embeddings.word_embeddings.weight"][np.concatenate(texts)]
        x = x + self._weights["embeddings.position_embeddings.weight"][places]
        if self._kind == "bert":
            x = x + self._weights["embeddings.token_type_embeddings.weight"][0]
        x = self._norm("embeddings.LayerNorm", x)
        prefix, parts = _LAYERS[self._kind]
        for layer in range(self._depth):
            *inputs, output, first_norm, up, down, last_norm = (f"{prefix}.{layer}.{part}" for part in parts.split())
            query, key, value = (self._linear(name, x) for name in inputs)
            mixed = np.concatenate([self._attend(query[span], key[span], value[span]) for span in spans])
            x = self._norm(first_norm, x + self._linear(output, mixed))
            x = self._norm(last_norm, x + self._linear(down, _gelu(self._linear(up, x))))
        return [x[span] for span in spans]

    def _attend(self, *given: Floats) -> Floats:
        query, key, value = (each.reshape(len(each), self._heads, -1).swapaxes(0, 1) for each in given)
        weights = softmax(query @ key.swapaxes(1, 2) / math.sqrt(query.shape[2]))
        return (weights @ value).swapaxes(0, 1).reshape(given[0].shape)

    def _linear(self, name: str, x: Floats) -> Floats:
        return x @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _norm(self, name: str, x: Floats) -> Floats:
        scaled = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + self._epsilon)
        return scaled * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]


def softmax(logits: Any) -> Floats:
    raised = np.exp(logits - logits.max(-1, keepdims=True))
    return raised / raised.sum(-1, keepdims=True)


def _gelu(x: Floats) -> Floats:
    """The usual approximation, since numpy has no error function."""
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * x * (1 + 0.044715 * x * x)))


def _tensors(path: Path) -> dict[str, Floats]:
    data = np.asarray(np.memmap(path, np.uint8, "r"))
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    listed = json.loads(data[8:start].tobytes())
    return {
        # A file's tensors need not be aligned, and multiplying those is many times slower.
        name: np.require(data[start:][slice(*each["data_offsets"])].view(number), np.float32, "A").reshape(
            each["shape"]
        )
        for name, each in listed.items()
        if (number := _NUMBERS.get(each.get("dtype")))
    }
