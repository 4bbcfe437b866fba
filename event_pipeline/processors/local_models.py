"""A small text classifier from a folder or the model hub, run on this machine."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from event_pipeline.errors import PipelineError
from event_pipeline.matching.embedding import HUB_SECONDS
from event_pipeline.processors.bert import Bert, Floats, can_run, softmax

WEIGHTS = "model.safetensors"
NETWORKS = ("onnx/model.onnx", "model.onnx", "onnx/model_quantized.onnx", "model_quantized.onnx")
TOKENS_AT_ONCE = 1024

Find = Callable[[str], Path | None]


class LocalModel:
    def __init__(self, find: Find) -> None:
        config = json.loads(_needed(find, "config.json").read_bytes())
        self.labels: list[str] = [config["id2label"][str(number)] for number in range(len(config["id2label"]))]
        if can_run(config) and (weights := find(WEIGHTS)):
            self._logits: Callable[[Sequence[Sequence[int]]], list[Floats]] = Bert(config, weights).logits
        else:
            self._logits = _network(_needed(find, *NETWORKS))
        self._tokenizer, self._opening, self._closing = _tokenizer(find)
        self.window = min(config.get("max_position_embeddings", 512), 512) - 2
        self.is_by_token = self.chances([self.tokens("a")])[0].ndim == 2

    def tokens(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def chances(self, windows: Sequence[Sequence[int]]) -> list[Floats]:
        """For each window of tokens, each label's probability, or a row of them for each token."""
        marked = [[self._opening, *window, self._closing] for window in windows]
        found = (softmax(logits) for group in _groups(marked) for logits in self._logits(group))
        return [each[1:-1] if each.ndim == 2 else each for each in found]


@lru_cache(maxsize=4)
def load_model(model: str, home: Path) -> LocalModel:
    """`model` is a folder, which may be relative to the home, or a name on the Hugging Face hub."""
    folder = home / Path(model).expanduser()
    try:
        if folder.is_dir():
            return LocalModel(lambda name: folder / name if (folder / name).is_file() else None)
        if model.startswith((".", "/", "~")):
            raise FileNotFoundError(f"there is no folder {folder}")
        try:
            return LocalModel(partial(_cached, model))
        except FileNotFoundError:
            return LocalModel(partial(_fetched, model))
    except Exception as error:  # the hub, the tokenizer and the runtime share no narrower base class
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
        raise PipelineError(
            f"The model {model} cannot be loaded ({type(error).__name__}: {cause}). Check its name and the way to the "
            "Hugging Face hub, or set `model` to a folder that holds it."
        ) from None


def _cached(model: str, name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(model, name)
    return Path(found) if isinstance(found, str) else None


def _fetched(model: str, name: str) -> Path | None:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError

    try:
        # A download retries for a long time; this one request tells quickly whether the hub answers.
        get_hf_file_metadata(hf_hub_url(model, name), timeout=HUB_SECONDS)
    except HfHubHTTPError as error:
        if error.response.status_code == 404:
            return None
        raise
    return Path(hf_hub_download(model, name))


def _needed(find: Find, *names: str) -> Path:
    if found := next(filter(None, map(find, names)), None):
        return found
    raise FileNotFoundError(f"it has no {names[0]}")


def _tokenizer(find: Find) -> tuple[Any, int, int]:
    """With the tokens that open and close a text."""
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

    if whole := find("tokenizer.json"):
        spec = Tokenizer.from_file(str(whole))
        spec.padding = spec.truncation = None
        compiled = spec.compile()
        opening, *_, closing = compiled.encode("a").ids
        return compiled, opening, closing
    spec = Tokenizer(models.WordPiece(str(_needed(find, "vocab.txt"))))
    options = json.loads(_needed(find, "tokenizer_config.json").read_bytes())
    spec.normalizer = normalizers.BertNormalizer(lowercase=options.get("do_lower_case", True))
    spec.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    compiled = spec.compile()
    return compiled, compiled.token_to_id("[CLS]"), compiled.token_to_id("[SEP]")


def _network(path: Path) -> Callable[[Sequence[Sequence[int]]], list[Floats]]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])

    def run(tokens: Sequence[int]) -> Floats:
        # One text at a time: a quantised model scales by the batch, so a result would depend on its neighbours.
        ids = np.array([tokens], dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return session.run(None, {each.name: given[each.name] for each in session.get_inputs()})[0][0]

    return lambda texts: list(map(run, texts))


def _groups(windows: list[list[int]]) -> Iterator[list[list[int]]]:
    group, size = list[list[int]](), 0
    for window in windows:
        if size + len(window) > TOKENS_AT_ONCE:
            yield group
            group, size = [], 0
        group.append(window)
        size += len(window)
    if group:
        yield group
