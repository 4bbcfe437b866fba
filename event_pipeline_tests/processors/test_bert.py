"""Our BERT against transformers and torch, whose outputs `bert_reference.py` recorded."""

import json
from pathlib import Path

import numpy as np
import pytest

from event_pipeline.processors.local_models import load_model

OUTPUTS = json.loads(Path(__file__).with_name("bert_reference.json").read_bytes())["outputs"]


@pytest.mark.parametrize("name", dict.fromkeys(output["model"] for output in OUTPUTS))
def test_tokens_and_logits_are_those_of_the_reference(name, tmp_path):
    model, wanted = load_model(name, tmp_path), [output for output in OUTPUTS if output["model"] == name]
    assert [model.tokens(output["text"]) for output in wanted] == [output["tokens"][1:-1] for output in wanted]
    # The reference ran each text alone. Ours run together, and with an approximate GELU.
    for logits, output in zip(model._logits([output["tokens"] for output in wanted]), wanted, strict=True):
        np.testing.assert_allclose(logits, output["logits"], atol=0.05)
