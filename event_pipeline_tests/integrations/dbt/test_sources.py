import jinja2
import pytest
import yaml

from event_pipeline.errors import PipelineError
from event_pipeline.integrations.dbt import builds, results, sources
from event_pipeline.integrations.dbt.project import literal
from event_pipeline_tests.homes import TABLE, sales


@pytest.fixture
def project(home):
    home.configure(dbt={})
    home.load("a.csv", sales(1, 3))
    return home.write("dbt/dbt_project.yml", "name: own\nmodel-paths: [sql]\n", home.path).parent


@pytest.mark.parametrize("text", ["{{ 1 + 1 }}", "{% endraw %}{% if", "a {# b #} c", "{{{", "}} '{'"])
def test_text_does_not_become_jinja(text):
    assert jinja2.Template(literal(text)).render() == text


def test_the_sources_file_describes_each_table_and_replaces_only_its_own(home, project):
    path = sources.write_sources(home.pipeline.ledger, home.pipeline.settings)
    assert (
        path
        == sources.write_sources(home.pipeline.ledger, home.pipeline.settings)
        == project / "sql" / "event_pipeline_sources.yml"
    )
    [source] = yaml.safe_load(path.read_text())["sources"]
    [table] = source["tables"]
    assert (source["name"], table["name"], table["config"]["loaded_at_field"]) == ("shop", "sales", "_loaded_at")
    assert {"price", "_row_key"} <= {column["name"] for column in table["columns"]}
    path.write_text("version: 2\n")
    with pytest.raises(PipelineError, match="not written by this command"):
        sources.write_sources(home.pipeline.ledger, home.pipeline.settings)


def test_with_a_profile_the_sources_are_the_tables_in_snowflake(home, project):
    account = {"account": "a", "user": "u", "private_key": "k", "database": "raw"}
    home.configure(dbt={"profile": "own"}, snowflake=account | {"tables": {"shop.sales": {"mode": "copy"}}})
    [source] = yaml.safe_load(sources.sources_yaml(home.pipeline.ledger, home.pipeline.settings))["sources"]
    assert (source["database"], source["schema"], source["tables"][0]["identifier"]) == ("RAW", "SHOP", "SALES")


def test_a_damaged_manifest_does_not_fail_a_plan(home, project):
    home.write("dbt/manifest.json", "{", home.pipeline.settings.state)
    plan = home.rename(TABLE, "price", "cost").id
    assert home.plan(plan).as_json()["dbt_models"] == []


def test_a_build_that_cannot_start_counts_as_failed(home):
    home.configure(dbt={"project": "nowhere"})
    with pytest.raises(PipelineError, match=r"Check dbt\.project"):
        builds.build(home.pipeline)
    assert results.failed_tests(home.pipeline.ledger, home.pipeline.settings) == ["dbt build"]
    with pytest.raises(PipelineError, match="has been built yet"):
        results.query(home.pipeline, "select 1")
