import pytest

from event_pipeline.core.intake.discovery import offers_at
from event_pipeline.errors import PipelineError
from event_pipeline.settings.sources import SourceSettings
from event_pipeline.sources.patterns import Unfit, destination, matches
from event_pipeline_tests.homes import sales
from event_pipeline_tests.sources.places import states


@pytest.mark.parametrize(
    ("pattern", "matched", "missed"),
    [
        ("*.csv", "a/b/C.CSV", "a/b.csv.gz"),
        ("old", "acme/old/a.csv", "acme/older/a.csv"),
        ("old/", "acme/old/a.csv", "acme/old"),
        ("acme/*.csv", "acme/a.csv", "acme/2025/a.csv"),
        ("/a.csv", "a.csv", "acme/a.csv"),
        ("acme/**/a.csv", "acme/a.csv", "bolt/acme/a.csv"),
        ("**/" * 40 + "*a" * 40, "x/" * 200 + "a" * 40, "x/" * 200 + "a" * 200 + "b"),
    ],
    ids=range(7),
)
def test_patterns(pattern, matched, missed):
    assert matches(matched, pattern) and not matches(missed, pattern)


@pytest.mark.parametrize(
    ("folders", "path", "expected"),
    [
        (None, "acme/x/a.csv", ("acme", None)),
        ("{table}/{partner}", "Sales/Acme Ltd/x/a.csv", ("Acme Ltd", "feeds.sales")),
        ("*/from={partner}/*.csv", "2025/from=acme/a.csv", ("acme", None)),
        ("{table}/**", "finance.ledger/a.csv", (None, "feeds.finance_ledger")),
        ("{partner}/{table}/**", "acme/a.csv", "does not fit"),
        ("{partner}/*.csv", "acme/a.csv/b.csv", "does not fit"),
        ("{table}/**", "a;b/a.csv", "cannot name a table"),
    ],
)
def test_folders(folders, path, expected):
    source = SourceSettings(uri="in", folders=folders)
    if isinstance(expected, str):
        with pytest.raises(Unfit, match=expected):
            destination(path, source)
    else:
        assert destination(path, source) == expected


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ([{"uri": "in", "folders": "{client}/**"}], "may each name one folder"),
        ([{"uri": "in", "folders": "**/{partner}"}], "only come last"),
        ([{"uri": "in", "folders": "{table}/**"}], "not both"),
        ([{"uri": "in", "queue": "https://sqs.example/q"}], "for an s3"),
        ([{"uri": f"s3://b/{n}", "queue": "https://sqs.example/q"} for n in "ab"], "each other's events"),
        (["https://feeds.example/a?hush=1", "https://feeds.example/a?hush=2"], "Give each a `name`"),
        (["https://ada:hush/x@feeds.example/a"], "no valid host"),
        ([{"uri": "https://feeds.example/a", "headers": {"Key": "hush\nb"}}], "line break"),
        (["gdrive://abc"], "needs a `drive` section"),
    ],
)
def test_mistaken_settings_are_named(home, sources, message):
    with pytest.raises(PipelineError, match=message) as raised:
        home.configure(feeds=[{"name": "a", "table": "shop.sales", "sources": sources}])
    assert "hush" not in str(raised.value)


def test_a_file_that_did_not_fit_loads_once_the_pattern_is_mended(home, folder):
    folder.put("acme/a.csv", sales(1, 3))
    assert states(folder.tick(home, folders="in/{partner}/**")) == ["failed"]
    assert [receipt.status for receipt in home.ingest(folder.uri, partner=None)] == ["failed"]

    assert states(folder.tick(home, folders="{partner}/**")) == ["loaded"]


def test_ingest_has_its_own_patterns_and_the_sources(home, folder):
    for name in ("acme/a.csv", "acme/b.txt", "acme/old/c.csv", "bolt/d.csv"):
        folder.put(name, name)
    folder.configure(home, exclude="old")

    def names(uri, **patterns):
        return sorted(offer.listed.uri[-5:] for offer in offers_at(home.pipeline, [uri], **patterns))

    assert names(folder.uri, include=["*.csv"], exclude=["bolt"]) == ["a.csv"]
    assert names(f"{folder.uri}/acme/old/c.csv") == ["c.csv"]
    with pytest.raises(PipelineError, match="leave no file"):
        names(folder.uri, include=["*.json"])
