"""Prints bert_reference.json: what Hugging Face's own implementation gives for a few texts.

Run it by its path, in a virtual environment of its own that has torch and transformers.
"""

import json

import torch
import transformers

MODELS = (
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "dslim/bert-base-NER",
    "cross-encoder/ms-marco-MiniLM-L6-v2",  # BERT that classifies whole texts, as neither default does
)
TEXTS = ("Not bad, though Zoë's parcel was late.", "Deutsche Bank hired Ada in Köln", "OK")


def outputs(name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    [architecture] = transformers.AutoConfig.from_pretrained(name).architectures
    model = getattr(transformers, architecture).from_pretrained(name).eval()
    for text in TEXTS:
        given = tokenizer(text, return_tensors="pt")
        with torch.no_grad():
            logits = model(**given).logits[0].double().round(decimals=4)
        yield {"model": name, "text": text, "tokens": given.input_ids[0].tolist(), "logits": logits.tolist()}


if __name__ == "__main__":
    made_with = json.dumps(f"transformers {transformers.__version__}, torch {torch.__version__}")
    lines = ",\n".join(json.dumps(output) for name in MODELS for output in outputs(name))
    print(f'{{"made_with": {made_with}, "outputs": [\n{lines}\n]}}')
