"""Runs in a process of its own, on copies of the package from which integrations have been deleted."""

import importlib
import json
import shutil
import sys
from pathlib import Path

from click.testing import CliRunner

ROOT = Path(__file__).parents[2]


def use_copy_without(names, folder):
    """Each goes as a maintainer would take it out: its folder and its line."""
    package = shutil.copytree(ROOT / "event_pipeline", folder / "event_pipeline")
    shutil.copytree(ROOT / "prompts", folder / "prompts")
    listing = package / "integrations" / "__init__.py"
    for name in names:
        shutil.rmtree(package / "integrations" / name)
        listing.write_text(listing.read_text().replace(f'    "{name}",\n', ""))
    shutil.rmtree(package / "integrations" / "__pycache__", ignore_errors=True)
    for module in [name for name in sys.modules if name.partition(".")[0] == "event_pipeline"]:
        del sys.modules[module]
    sys.path.insert(0, str(folder))
    assert Path(importlib.import_module("event_pipeline").__file__).parent == package
    return package


def run(*words, code=0):
    from event_pipeline.cli.main import main

    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return json.loads(result.stdout) if "--json" in words else " ".join(result.output.split())


def asset_keys():
    import dagster as dg

    from event_pipeline.definitions import defs

    dg.Definitions.validate_loadable(loaded := defs())
    return sorted(key.to_user_string() for key in loaded.resolve_asset_graph().get_all_asset_keys())


def core_alone(folder, home):
    """The home has a partner `gone`, and what integrations have made of its rows."""
    from fastapi.testclient import TestClient

    from event_pipeline.integrations import NAMES

    use_copy_without(NAMES, folder)
    from event_pipeline import Home
    from event_pipeline.web.app import create_app

    (file := folder / "new.csv").write_text("city,people\nLeeds,5\nYork,7\n")
    [held] = run("ingest", file, "--partner", "acme", "--table", "land.cities", "--json", code=3)
    browser = TestClient(create_app(Home()), base_url="http://127.0.0.1")
    found = {"page": browser.get(f"/plans/{held['plan']}").text, "search page": browser.get("/search").status_code}
    run("approve", held["plan"])
    run("approve", run("rename", "land.cities", "people", "residents", "--json")["id"])
    found["rows"] = run("query", "SELECT sum(residents)::INT AS total FROM land.cities", "--json")
    found["forget"] = run("forget", "--partner", "gone", "--json")
    run("approve", found["forget"]["id"])
    found["partners"] = run("query", "SELECT DISTINCT _partner FROM shop.sales", "--json")
    run("verify")
    run("doctor")
    found |= {"help": run("--help"), "assets": asset_keys()}
    (home / "event_pipeline.yaml").unlink()
    run("init")
    return found | {"settings": (home / "event_pipeline.yaml").read_text()}


def each_removed(folder, home):
    """The home's settings have every section. Other people's packages are imported once, which is most of the time."""
    import yaml

    from event_pipeline.integrations import NAMES
    from event_pipeline.plugins import registered

    sections = {name: each.section for name, each in registered().items()}
    path, found = home / "event_pipeline.yaml", {}
    written = yaml.safe_load(path.read_text())
    for name in NAMES:
        package = use_copy_without([name], folder / name)
        for source in package.rglob("*.py"):
            if "migrations" not in source.parts:
                parts = source.relative_to(package.parent).with_suffix("").parts
                importlib.import_module(".".join(parts).removesuffix(".__init__"))
        path.write_text(yaml.safe_dump(written))
        refusal = run("tables", code=1)
        path.write_text(yaml.safe_dump({key: value for key, value in written.items() if key != sections[name]}))
        found[name] = {"refusal": refusal, "help": run("--help"), "assets": asset_keys()}
        found[name]["said"] = [run(*words, code=code) for words, code in TRIED.get(name, ())]
    return found


# What the others are asked to do while it is gone, with the exit code.
TRIED = {
    "dbt": [(["report", "plain"], 0), (["report", "modelled"], 1), (["example"], 1)],
    "search": [(["ask", "--documents", "Why?"], 1)],
    "snowflake": [(["tasks", "--snowflake"], 1), (["search", "--snowflake"], 1), (["dbt", "sources", "--print"], 0)],
}

if __name__ == "__main__":
    scenario, folder, home = globals()[sys.argv[1]], Path(sys.argv[2]), Path(sys.argv[3])
    (folder / "found.json").write_text(json.dumps(scenario(folder, home)))
