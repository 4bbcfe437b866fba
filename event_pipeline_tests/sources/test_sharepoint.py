import pytest
from pydantic import ValidationError

from event_pipeline.settings.sharepoint import SharePointSettings
from event_pipeline.sources.drive.tree import Tree
from event_pipeline.sources.listing import SourceUnavailable
from event_pipeline.sources.sharepoint.source import SharePoint
from event_pipeline_tests.graph_server import graph_server  # noqa: F401
from event_pipeline_tests.sources.test_drive import LikeAnyDrive, Watcher


@pytest.fixture
def server(request):
    return request.getfixturevalue("graph_server")


@pytest.fixture
def watcher(server, tmp_path):
    return Watcher(server, lambda **changes: SharePoint(SharePointSettings(**server.settings | changes), tmp_path))


class TestSharePoint(LikeAnyDrive):
    pass


def test_a_resync_reports_only_what_changed(server, watcher):
    server.put("1.csv", "x")
    watcher.news()
    server.put("2.csv", "x")
    server.expire_delta_links()
    assert watcher.news() == ["2.csv"]


def test_a_missing_or_late_hash_makes_no_news(server, watcher):
    server.gives_hashes = False
    server.put("1.csv", "one")
    assert watcher.news() == ["1.csv"]
    [file] = watcher.source.list()
    for server.gives_hashes in (False, True):
        server.touch("1.csv")
        assert watcher.news() == [] and watcher.read(file) == b"one"
    server.put("1.csv", "two")
    assert watcher.news() == ["1.csv"]


def test_the_cursor_holds_no_file_from_elsewhere(server, watcher):
    inside, outside = server.put("1.csv", "x"), server.put("../other/2.csv", "x")
    watcher.news()
    tree = Tree(watcher.cursor, watcher.pages())
    assert tree.get(inside.id) and not tree.get(outside.id)


@pytest.mark.parametrize("library", ["Documents", "Shared Documents", "Shared%20Documents"])
def test_a_library_by_name(server, watcher, library):
    server.put("a/1.csv", "one")
    uri = f"sharepoint://example.test/sites/Partners/{library}/Drops"
    [file] = watcher.service.at(uri).list()
    assert (file.uri, file.folder, watcher.read(file)) == (f"{uri}/a/1.csv", "a", b"one")
    with pytest.raises(SourceUnavailable, match="It has: Documents"):
        watcher.service.at(uri.replace(library, "Other")).list()


def test_the_token_stays_with_graph(server, watcher):
    server.put("1.csv", "one")
    assert watcher.read(*watcher.source.list()) == b"one"
    server.link_host = server.download_url
    with pytest.raises(SourceUnavailable, match="another host"):
        watcher.news()
    assert [call.headers.get("Authorization") for call in server.downloads] == [None]


def test_a_failed_download_shows_no_address(server, watcher):
    server.put("1.csv", "one")
    [file] = watcher.source.list()
    server.fail(403, times=1, on="/download/")
    assert watcher.read(file) == b"one"
    server.cuts_downloads = True
    with pytest.raises(SourceUnavailable, match="broke off") as error:
        watcher.read(file)
    assert "tempauth" not in str(error.value)


def test_faults_of_setup_say_what_to_fix(server, watcher):
    def problem(uri=server.uri, **changes):
        return watcher.connect(**changes).at(uri).check()[-1].problem

    refused = problem(client_secret="mistyped")
    assert "AADSTS7000215" in refused and "mistyped" not in refused
    assert "tenant_id" in problem(tenant_id="other")
    assert "drive's id" in problem("sharepoint://unknown")
    with pytest.raises(ValidationError, match="https"):
        SharePointSettings(**server.settings | {"endpoint": "http://example.test"})
