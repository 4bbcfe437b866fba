import pytest

from event_pipeline.errors import PipelineError
from event_pipeline.settings import SETTINGS_FILE, load_settings


def loaded(tmp_path, text):
    (tmp_path / SETTINGS_FILE).write_text(text)
    return load_settings(tmp_path)


def test_an_empty_home_watches_its_inbox(tmp_path):
    [feed] = load_settings(tmp_path).feeds

    assert ([source.uri for source in feed.sources], feed.table) == (["inbox"], None)


def test_variables_come_from_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("DROP", "drops")

    assert (
        loaded(tmp_path, "feeds: [{name: a, sources: ['s3://${DROP}/in']}]").feeds[0].sources[0].uri == "s3://drops/in"
    )


def test_a_partners_format_comes_before_its_feeds(tmp_path):
    settings = loaded(
        tmp_path,
        "formats: {pipes: {delimiter: '|'}, semi: {delimiter: ;}}\n"
        "feeds: [{name: a, format: pipes}]\npartners: {acme: {format: semi}}",
    )

    assert [settings.file_format("a", partner).delimiter for partner in ("acme", "beta")] == [";", "|"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("feeds: [", "line 1: this is not valid YAML"),
        ("- a", "expected sections"),
        ("feds: []", "feds: there is no such setting"),
        ("feeds: [{name: a}, {name: a}]", 'two feeds are named "a"'),
        ("feeds: [{name: a, table: nodot}]", "feeds.0.table"),
        ("feeds: [{name: a, format: odd}]", '"odd" is not defined'),
        ("tables: {a.b: {partition_by: [week(d)]}}", "partition_by.0: expected COLUMN"),
        ("tables: {a.b: {partition_by: [bucket(4, d)]}}", "need their quotes"),
        ("tables: {a.b: {partition_by: [year(d), day(d)]}}", "named twice"),
        ("tables: {a.b: {sort_by: d down}}", "COLUMN desc"),
        ("quarantine: {max_share: 5}", "quarantine.max_share"),
        ("storage: {ledger: '${NOT_SET_ANYWHERE}'}", "NOT_SET_ANYWHERE is not set"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, message):
    with pytest.raises(PipelineError, match=message):
        loaded(tmp_path, text)
