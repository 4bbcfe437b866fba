import subprocess
import sys

import pytest

from event_pipeline.errors import PipelineError
from event_pipeline.matching.intent import Intent, IntentField, load_intents
from event_pipeline.schema.types import decimal


def write(home, content, name="sales.orders.md"):
    (home / "prompts" / "tables").mkdir(parents=True)
    (home / "prompts" / "tables" / name).write_bytes(content)


@pytest.mark.parametrize(
    "fields",
    [
        "- total: What was paid,\n  with tax.\n  Type: decimal(9,2)\n  Unit: euros\n",
        "* **total:** What was paid, with tax.\n\n\t- type: `Decimal(9, 2)`\n\t- unit: euros.",
        " 1. `total`: What was paid, with tax.\nType: decimal(9,2)\nUnit: euros",
    ],
)
def test_the_home_overrides_a_packaged_intent_however_it_is_typed(tmp_path, fields):
    write(tmp_path, f"# Orders\n\nOur\nsales.\n\n## Fields\n{fields}".replace("\n", "\r\n").encode("utf-8-sig"))
    intents = load_intents(tmp_path)
    total = IntentField("total", "What was paid, with tax.", decimal(9, 2), "euros")
    assert intents["sales.orders"] == Intent("sales.orders", "Our sales.", (total,))
    assert "events.music_events" in intents


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"## Fields\n- total\n", "line 2: a field needs a colon"),
        (b"## Fields\n- total:\n", "line 2: .* has no description"),
        (b"## Fields\n- grand total: All.\n", "line 2: .* cannot name a column"),
        (b"## Fields\n- total: All.\n  Type: money\n", 'line 3: "money" is not a type'),
        (b"## Fields\n- total: All.\n- Total: Again.\n", "line 3: .* twice"),
        (b"## Fields\n- total: All.\ntax: The tax.\n", "line 3: write a field as"),
        (b"Sales.\n- total: All.\n", "line 2: this list has no heading"),
        (b"Sales\ncaf\xe9", "line 2: this is not UTF-8"),
        (b"", "line 1: the intent is empty"),
    ],
)
def test_a_fault_names_the_file_and_line(tmp_path, content, message):
    write(tmp_path, content)
    with pytest.raises(PipelineError, match=rf"sales\.orders\.md, {message}"):
        load_intents(tmp_path)


def test_a_file_must_be_named_after_a_table(tmp_path):
    write(tmp_path, b"Sales.", "orders.md")
    with pytest.raises(PipelineError, match="Rename it"):
        load_intents(tmp_path)


def test_reading_intents_imports_nothing_heavy():
    code = "import sys, event_pipeline.matching.intent; print({'numpy', 'pyarrow', 'onnxruntime'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
