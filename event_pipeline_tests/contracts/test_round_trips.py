import json
import random
import re

import jsonschema
import pyarrow as pa
import pytest
import yaml
from open_data_contract_standard.model import OpenDataContractStandard

from event_pipeline.contracts.documents import as_yaml
from event_pipeline.contracts.patterns import from_ecma, to_ecma
from event_pipeline.contracts.reading import ContractSchema
from event_pipeline.contracts.writing import contract_of
from event_pipeline.errors import PipelineError
from event_pipeline.matching.intent import read_intent
from event_pipeline.plans.declaration import declaration_of
from event_pipeline.plans.intent_text import intent_text
from event_pipeline.schema.rules import Rules
from event_pipeline.schema.type_syntax import parse_any_type
from event_pipeline.schema.types import TEXT
from event_pipeline.values.rule_checks import broken
from event_pipeline_tests.contracts.declarations import declaration


def test_an_intent_reads_back_as_the_declaration_that_was_written(tmp_path):
    path = tmp_path / "shop.fields.md"
    for seed in range(400):
        given = declaration(seed)
        path.write_text(intent_text("shop.fields", given), encoding="utf-8")
        assert declaration_of(read_intent(path), {}) == given, seed


def test_a_contract_is_valid_and_reads_back_as_the_same_declaration(tmp_path):
    path, standard = tmp_path / "a.odcs.yaml", json.loads(OpenDataContractStandard.json_schema())
    validator = jsonschema.validators.validator_for(standard)(standard)
    for seed in range(200):
        given = declaration(seed)
        document, _ = contract_of("shop.sales", 1, given.columns, given.doc, given.other_headers, given.other_names)
        path.write_text(text := as_yaml(document), encoding="utf-8")
        assert yaml.safe_load(text) == document, seed
        if seed < 30:  # the validator is slow
            validator.validate(document)
            assert OpenDataContractStandard.from_string(text).id == "shop.sales"
        schema = ContractSchema(path, None, None)
        found, notes = schema.take_declaration({}, 100)
        assert (schema.table, found) == ("shop.sales", given), seed
        assert [note for note in notes if "ASCII" not in note] == [], seed


def test_a_pattern_accepts_the_same_values_on_both_sides():
    """Python's search stands in for ECMA-262's, which it equals for these pieces and values."""
    chance = random.Random(1)
    pieces = ("a", "b+", "^", "$", "|", "(?:a|b)", "(^a|c$)", "[$^|]", r"\$", r"\u0063", r"\d?", "[^a]")
    values = sorted({"".join(chance.choices("abc$1", k=chance.randint(1, 4))) for _ in range(200)})
    for _ in range(300):
        theirs = "".join(chance.choices(pieces, k=chance.randint(1, 4)))
        ours = from_ecma(theirs)
        refused = list(dict(broken(pa.array(values), TEXT, Rules(pattern=ours))).get("Pattern", []))
        for pattern in (theirs, to_ecma(ours)):
            assert refused == [place for place, value in enumerate(values) if not re.search(pattern, value)], theirs


@pytest.mark.parametrize("pattern", ["(?i)a", "[[:alpha:]]", r"\pL", r"\Aa\z", "[]a]", r"\x{1F600}", r"\p{Greek}"])
def test_syntax_that_only_re2_has_is_never_exported_as_the_standards(pattern):
    assert to_ecma(pattern) is None


@pytest.mark.parametrize(
    "text",
    ["list<", "list<text>>", "list<money>", "struct<>", "struct<a text>", "struct<a: long, A: long>", "list<" * 999],
)
def test_a_bad_nested_type_is_refused(text):
    with pytest.raises(PipelineError, match=r"is not a type|nested more than"):
        parse_any_type(text)
