import json
import re
import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import dagster as dg
import pytest
import yaml
from click.testing import CliRunner

from event_pipeline.cli.main import main
from event_pipeline.defs.processors import processor_key
from event_pipeline.defs.project import build_definitions
from event_pipeline.errors import PipelineError
from event_pipeline.processors import registry
from event_pipeline.processors.testing import run_enricher, run_reader
from event_pipeline_tests.homes import TABLE
from event_pipeline_tests.processors.samples import Shout, attach, notes, run, shout

PAGE = (Path(__file__).parents[2] / "docs/reference/tables/processors.md").read_text()


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def command(*words, code=0):
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stdout


def test_the_examples_of_the_docs_work(home):
    enricher, reader, check = examples("python")
    home.write("steps.py", enricher + reader, home.path)
    home.configure(**yaml.safe_load(examples("yaml")[0]))
    home.load("a.csv", "id,review\n1,Very good indeed\n2,\n", table="shop.reviews")
    [waiting] = json.loads(command("enrich", "--json", code=3))
    assert "words" in command("plan", waiting["plan"])
    home.approve(waiting["plan"])
    assert "1 row of shop.reviews written" in command("enrich")
    assert home.column("words", "shop.reviews") == [3, None]
    exec(check, {"WordCount": registry.find("steps:WordCount", home.path)})
    pairs = registry.find("steps:Pairs", home.path)()
    assert run_reader(pairs, home.write("a.log", "a=1 b=x\n")) == [{"a": "1", "b": "x"}]


def test_a_processor_from_another_package_runs_through_its_entry_point(home, tmp_path, monkeypatch):
    from hatchling.builders.wheel import WheelBuilder

    source, site = tmp_path / "source", tmp_path / "site"
    home.write("my_package/__init__.py", examples("python")[0], source)
    home.write("pyproject.toml", f'[project]\nname = "my-package"\nversion = "1"\n{examples("toml")[0]}', source)
    [wheel] = WheelBuilder(str(source)).build(directory=str(tmp_path / "dist"), versions=["standard"])
    # A wheel of pure Python is installed by unpacking it, and the environment may have no pip.
    subprocess.run([sys.executable, "-S", "-m", "zipfile", "-e", wheel, site], check=True)
    assert "word_count" not in registry.registered()
    monkeypatch.syspath_prepend(site)
    home.load("a.csv", notes("two words"))
    attach(home, {"use": "word_count", "table": TABLE, "properties": {"column": "note"}})
    assert (run(home).written, home.column("words")) == (1, [2])
    assert "word_count (enricher, version 1)" in command("processors")


def test_the_list_shows_properties_and_faults_but_no_secret(home, monkeypatch):
    monkeypatch.setenv("SHOUT_TOKEN", "hush")
    broken = {"use": "nowhere:Nothing", "table": TABLE}
    home.configure(processors={"a": shout(token="${SHOUT_TOKEN}"), "b": shout(tokn="hush"), "c": broken})
    text, listed = command("processors"), json.loads(command("processors", "--json"))
    assert "hush" not in text + json.dumps(listed) + repr(home.pipeline.settings)
    assert "token (secret" in text and "processors.b.properties.tokn: there is no such" in " ".join(text.split())
    assert {"sentiment", "prompt", "companies"} <= {each.get("name") for each in listed}
    assert "cannot be imported" in listed[-1]["error"]


def test_the_asset_materializes_nothing_until_its_plan_is_approved(home):
    home.load("a.csv", notes("good"))
    pairs = {"use": "event_pipeline_tests.processors.samples:Pairs", "feed": "inbox"}
    home.configure(processors={"step": shout(), "pairs": pairs, "broken": {"table": TABLE}})
    defs, key = build_definitions(home.pipeline.settings), processor_key("step")
    graph = defs.resolve_asset_graph()
    assert graph.get(key).parent_keys == {dg.AssetKey(["iceberg", "shop", "sales"])}
    assert graph.has(processor_key("pairs"))

    def materialized():
        result = dg.materialize([defs.resolve_assets_def(key)])
        return [event.asset_key for event in result.get_asset_materialization_events()]

    assert materialized() == []
    home.approve(*home.pending())
    assert (materialized(), home.column("loud")) == ([key], ["GOOD"])


def test_the_asset_is_asked_for_after_a_commit_and_after_a_change_of_properties(home):
    home.load("a.csv", notes("good"))
    instance, cursor, key = dg.DagsterInstance.ephemeral(), None, processor_key("step")

    def is_asked(**properties):
        nonlocal cursor
        home.configure(processors={"step": shout(**properties)})
        found = dg.evaluate_automation_conditions(
            build_definitions(home.pipeline.settings), instance, dg.AssetSelection.assets(key), cursor=cursor
        )
        cursor = found.cursor
        return bool(found.get_num_requested(key))

    assert not is_asked()
    instance.report_runless_asset_event(dg.AssetMaterialization(["iceberg", "shop", "sales"]))
    assert [is_asked(), is_asked(), is_asked(suffix="!"), is_asked(suffix="!")] == [True, False, True, False]


@pytest.mark.parametrize(
    ("kind", "given", "kept"),
    [
        ("long", 2**63, "is no long"),
        ("long", 1.5, "is no long"),
        ("double", float("nan"), "is no double"),
        ("decimal(5,2)", "1.234", "is no decimal(5,2)"),
        ("timestamptz", "2025-03-01T10:00:00", "is no timestamptz"),
        ("text", "\ud800", ""),
        ("decimal(5,2)", "1.5", Decimal("1.5")),
        ("date", "2025-03-01", date(2025, 3, 1)),
        ("list<double>", (0.1, 2), [0.1, 2.0]),
    ],
)
def test_a_value_is_held_to_its_declared_type(kind, given, kept):
    class Fixed(Shout):
        def adds(self):
            return {"json": kind}

        def enrich(self, row):
            return {"json": given}

    [row] = run_enricher(Fixed(), [{"note": "a"}])
    assert row["json"] is None and kept in row["_error"] if isinstance(kept, str) else row == {"json": kept}


def test_one_bad_row_of_a_batch_fails_alone():
    class Batched(Shout):
        batch_rows = 10

    assert [row["loud"] for row in run_enricher(Batched(), [{"note": "a"}, {"note": 1}, {"note": "b"}])] == [
        "A",
        None,
        "B",
    ]
    with pytest.raises(PipelineError, match='needs a column "note"'):
        run_enricher(Batched(), [{"other": "a"}])
