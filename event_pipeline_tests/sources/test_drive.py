import io
import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

import openpyxl
import pytest

from event_pipeline.errors import UnreadableFile
from event_pipeline.settings.drive import DriveSettings
from event_pipeline.sources.drive import client, source
from event_pipeline.sources.drive.source import Drive
from event_pipeline.sources.drive.tree import FILE
from event_pipeline.sources.listing import SourceUnavailable
from event_pipeline.sources.pages import Pages, Shelf, packed, unpacked
from event_pipeline_tests.drive_server import NATIVE, drive_server  # noqa: F401


class Watcher:
    def __init__(self, server, connect):
        self.server, self.connect = server, connect
        self.service, self.cursor = connect(), None
        self.stored, self.pages_read = {}, []
        self.source = self.service.at(server.uri)

    def paths(self, files):
        return sorted(file.uri.removeprefix(f"{self.server.uri}/") for file in files)

    def listed(self, **options):
        return self.paths(self.source.list(**options))

    def pages(self):
        return Pages(self.stored, lambda name: self.pages_read.append(name) or self.stored[name])

    def poll(self, *wanted):
        files, self.cursor, *_ = self.source.poll(self.cursor, pages := self.pages(), *wanted)
        self.stored = {name: text for name, text in (self.stored | dict(pages.changes())).items() if text}
        return list(files)

    def news(self, *wanted):
        return self.paths(self.poll(*wanted))

    def read(self, file):
        with self.service.at(file.uri).open(file.fingerprint) as stream:
            return stream.read()


class LikeAnyDrive:
    """What holds for SharePoint too."""

    def test_lists_a_tree_across_short_and_empty_pages(self, server, watcher):
        wanted = [*(f"acme/{n}.csv" for n in range(7)), 'b/deep/it\'s "é" #1?.csv', "top.csv"]
        for path in (*wanted, ".hidden/a.csv", "acme/~$a.xlsx", "acme/a.csv.part", "../outside.csv"):
            server.put(path, path)
        files = list(watcher.source.list())
        assert watcher.paths(files) == watcher.news() == wanted
        assert {file.folder for file in files} == {"acme", "b", None}
        watcher.service = watcher.connect()
        with ThreadPoolExecutor(8) as pool:
            assert [body.decode() for body in pool.map(watcher.read, files)] == [watcher.paths([f])[0] for f in files]

    def test_a_path_names_a_folder_or_a_file(self, server, watcher):
        for path in ("a/b/1.csv", "a/b/10.csv", "a/2.csv", "ab/3.csv"):
            server.put(path, "")
        found = {file.uri: file.folder for file in watcher.service.at(f"{server.uri}/a/").list()}
        assert found == {f"{server.uri}/a/{p}": f for p, f in {"b/1.csv": "b", "b/10.csv": "b", "2.csv": None}.items()}
        [file] = watcher.service.at(f"{server.uri}/a/b/1.csv").list()
        assert file.named and watcher.read(file) == b""
        with pytest.raises(SourceUnavailable, match="does not exist"):
            watcher.service.at(f"{server.uri}/a/c").list()

    def test_only_new_content_is_news(self, server, watcher):
        server.put("a/1.csv", "one")
        assert watcher.news() == ["a/1.csv"]
        server.touch("a/1.csv")
        server.rename("a/1.csv", "b/2.csv")
        assert watcher.news() == []
        server.rename("b", "c")
        assert watcher.news() == []
        server.put("c/2.csv", "two")
        never_stored = watcher.source.poll(watcher.cursor, watcher.pages())
        assert watcher.news() == watcher.paths(never_stored.files) == ["c/2.csv"]
        server.delete("c/2.csv")
        assert watcher.news() == watcher.listed() == []

    def test_a_file_is_news_once_its_name_is_finished_and_wanted(self, server, watcher):
        def wanted(file):
            return file.uri.endswith(".csv")

        for path in ("1.csv.part", "2.txt", ".staging/3.csv"):
            server.put(path, "x")
        assert watcher.news(wanted) == []
        for old, new in (("1.csv.part", "1.csv"), ("2.txt", "2.csv"), (".staging", "done")):
            server.rename(old, new)
        assert watcher.news(wanted) == ["1.csv", "2.csv", "done/3.csv"]

    def test_folders_move_in_and_out_whole(self, server, watcher):
        server.put("../away/deep/1.csv", "x")
        server.put("here/2.csv", "x")
        assert watcher.news() == ["here/2.csv"]
        server.rename("../away", "come")
        server.rename("here", "../gone")
        server.put("../gone/2.csv", "changed")
        assert watcher.news() == ["come/deep/1.csv"]
        folder = server.delete("come")
        assert watcher.news() == watcher.listed() == []
        server.restore(folder)
        assert watcher.news() == ["come/deep/1.csv"]

    def test_open_gives_the_listed_bytes_or_none(self, server, watcher):
        server.put("1.csv", "one")
        [file] = watcher.source.list()
        server.rename("1.csv", "2.csv")
        assert watcher.read(file) == b"one"
        server.before_download = lambda: server.put("2.csv", "two")
        for _ in ("during the download", "before it"):
            with pytest.raises(SourceUnavailable, match="changed"):
                watcher.read(file)
        [file] = watcher.source.list()
        server.delete("2.csv")
        with pytest.raises(SourceUnavailable, match=r"trash|404"):
            watcher.read(file)

    def test_waits_as_asked_and_renews_its_token(self, server, watcher):
        server.put("1.csv", "x")
        assert watcher.news() == ["1.csv"]
        server.put("2.csv", "x")
        server.expire_tokens()
        server.fail(429, times=1, retry_after="0.25")
        started = time.monotonic()
        assert watcher.news() == ["2.csv"]
        assert time.monotonic() - started >= 0.25

    @pytest.mark.parametrize(
        ("failure", "cause"), [({}, "503"), ({"status": 429, "retry_after": 600}, "600 s"), ({"status": 403}, "403")]
    )
    def test_an_outage_names_its_cause_and_loses_nothing(self, server, watcher, failure, cause):
        watcher.news()
        server.put("1.csv", "x")
        server.fail(**failure)
        with pytest.raises(SourceUnavailable, match=cause) as error:
            watcher.news()
        assert "secret" not in str(error.value)
        assert [bool(finding.problem) for finding in watcher.source.check()] == [False, True]
        server.recover()
        assert watcher.news() == ["1.csv"]
        assert [finding.problem for finding in watcher.source.check()] == [None] * 3

    def test_an_idle_poll_keeps_its_cursor_and_a_broken_one_starts_over(self, server, watcher):
        server.put("1.csv", "x")
        watcher.news()
        before = watcher.cursor, watcher.stored
        assert (watcher.news(), watcher.pages_read, (watcher.cursor, watcher.stored)) == ([], [], before)
        watcher.cursor = watcher.cursor[:20]
        assert watcher.news() == ["1.csv"]

    def test_a_change_reads_only_its_own_pages_and_the_cursor_holds_no_file(self, server, watcher):
        server.put("a/first.csv", "x")
        watcher.news()
        for number in range(40):
            server.put(f"a/{number}.csv", "x")
        assert len(watcher.news()) == 40
        assert FILE not in {item[0] for _, item, *_ in unpacked(watcher.cursor)[3]}
        watcher.pages_read.clear()
        server.put("a/7.csv", "other")
        assert watcher.news() == ["a/7.csv"] and len(watcher.pages_read) <= 2

    def test_a_cursor_that_holds_its_files_goes_on_where_it_was(self, server, watcher):
        for path in ("a/1.csv", "a/2.csv"):
            server.put(path, "x")
        watcher.news()
        root, tokens, complete, rows = unpacked(watcher.cursor)
        rows += [(key, *kept) for key, kept in Shelf(watcher.pages(), "files").items()]
        watcher.cursor, watcher.stored = packed([root, tokens, complete, rows]), {}
        server.rename("a/1.csv", "a/renamed.csv")
        server.put("a/3.csv", "x")
        assert watcher.news() == ["a/3.csv"]
        server.rename("a", "b")
        server.put("b/2.csv", "other")
        assert watcher.news() == ["b/2.csv"]

    def test_polls_end_with_the_paths_and_versions_of_a_full_listing(self, server, watcher):
        random, folders, files, names = Random(1), ["a", "b", "../c"], [], itertools.count()
        for folder in folders:
            server.put(f"{folder}/first.csv", "x")
        told = {file.fingerprint for file in watcher.poll()}
        for step in range(24):
            at, kind = random.randrange(len(folders)), random.choice(["put", "put", "move", "move folder", "delete"])
            if kind == "move folder":
                moved = random.choice(["", "", "../", "."]) + f"folder {next(names)}"
                server.rename(folders[at], moved)
                folders[at] = moved
            elif kind == "put" or not files:
                files.append((at, f"{next(names)}.csv"))
                server.put(f"{folders[at]}/{files[-1][1]}", f"step {step}")
            else:
                folder, name = files.pop(random.randrange(len(files)))
                if kind == "delete":
                    server.delete(f"{folders[folder]}/{name}")
                else:
                    files.append((at, f"{next(names)}.csv"))
                    server.rename(f"{folders[folder]}/{name}", f"{folders[at]}/{files[-1][1]}")
            if step % 3 == 2:
                listing = {file.fingerprint: file for file in watcher.source.list()}
                assert set(watcher.poll()) == {file for version, file in listing.items() if version not in told}
                told = set(listing)
                paths = [path.removeprefix("drops/") for path, _ in Shelf(watcher.pages(), "paths").items()]
                assert sorted(paths) == watcher.paths(listing.values())


@pytest.fixture
def server(request):
    return request.getfixturevalue("drive_server")


@pytest.fixture
def watcher(server, tmp_path):
    return Watcher(server, lambda **changes: Drive(DriveSettings(**server.settings | changes), tmp_path))


class TestDrive(LikeAnyDrive):
    pass


@pytest.mark.parametrize("is_member", [True, False])
def test_a_shared_drive(server, watcher, is_member):
    server.shared_drive, server.is_member = "TEAM", is_member
    server.put("a/1.csv", "one")
    assert watcher.news() == ["a/1.csv"]
    server.put("a/2.csv", "two")
    assert watcher.news() == ["a/2.csv"]
    assert [watcher.read(file) for file in watcher.source.list()] == [b"one", b"two"]


def test_a_folder_is_followed_into_a_shared_drive(server, watcher):
    watcher.news()
    server.shared_drive = "TEAM"
    server.put("1.csv", "x")
    assert watcher.news() == ["1.csv"]


def test_files_of_one_name_keep_their_own_uris(server, watcher):
    elder = server.put("../1.csv", "elder")
    server.put("1.csv", "first")
    second = server.add(server.root, "1.csv", b"second", "text/csv")
    assert watcher.news() == [f"1 ({second.id}).csv", "1.csv"]
    server.rename("../1.csv", "1.csv")
    assert watcher.news() == [f"1 ({elder.id}).csv"]
    server.delete("1.csv")
    server.delete("1.csv")
    server.put("1.csv", "second, corrected")
    assert watcher.news() == [f"1 ({second.id}).csv"]
    [file] = watcher.service.at(f"{server.uri}/1 ({second.id}).csv").list()
    assert watcher.read(file) == b"second, corrected"


def test_a_slash_in_a_name_makes_no_folder(server, watcher):
    server.add(server.root, "1/2.csv", b"x", "text/csv")
    [file] = watcher.service.at(f"{server.uri}/1%2F2.csv").list()
    assert watcher.listed() == ["1%2F2.csv"] and file.folder is None and watcher.read(file) == b"x"


def test_shortcuts_lead_to_each_file_once(server, watcher):
    for path in ("z/1.csv", "../far/2.csv", "../3.csv"):
        server.put(path, path)
    links = {"a": "z", "a.csv": "z/1.csv", "z/loop": "", "b": "../far", "../far/back": "z", "c.csv": "../3.csv"}
    for path, target in links.items():
        server.shortcut(path, target)
    assert watcher.news() == ["b/2.csv", "c.csv", "z/1.csv"]
    assert watcher.paths(watcher.connect(follow_shortcuts=False).at(server.uri).list()) == ["z/1.csv"]
    server.put("../3.csv", "new")
    server.put("../far/4.csv", "x")
    assert watcher.news() == ["b/4.csv", "c.csv"]
    server.unshare("../3.csv")
    assert watcher.news() == [] and "c.csv" not in watcher.listed()


def test_a_sheet_comes_with_every_tab_and_other_documents_not_at_all(server, watcher):
    server.put_sheet("Book", {"one": [["a"], [1]], "two": [["b"], [2]]})
    server.put("Notes", "words", f"{NATIVE}document")
    [file] = watcher.source.list()
    assert openpyxl.load_workbook(io.BytesIO(watcher.read(file))).sheetnames == ["one", "two"]
    server.export_cap = 10
    with pytest.raises(UnreadableFile, match="10 MB"):
        watcher.read(file)


def test_a_sheet_is_news_only_when_its_cells_change(server, watcher):
    server.put_sheet("Book", {"one": [["a"], [1]]})
    [file] = watcher.poll()
    assert list(watcher.source.list()) == [file]
    server.rename("Book", "a/Other")
    assert watcher.news() == []
    assert watcher.read(file) == server.find("a/Other").body
    server.put_sheet("a/Other", {"one": [["a"], [2]]})
    assert watcher.news() == ["a/Other"]
    with pytest.raises(SourceUnavailable, match="changed"):
        watcher.read(file)


def test_sheets_that_take_long_or_cannot_be_exported_hold_up_nothing(server, watcher, monkeypatch):
    monkeypatch.setattr(source, "_EXPORTING_SECONDS", 0)
    server.export_cap = 10
    for name in "AB":
        server.put_sheet(name, {"one": [["a"]]})
    server.put("c.csv", "x")
    assert [watcher.news() for _ in range(3)] == [["A", "c.csv"], ["B"], []]


def test_a_sheet_waits_until_the_typing_stops(server, watcher):
    server.put_sheet("Book", {"one": [["a"]]}).modified = time.time() - 30
    assert watcher.news() == watcher.listed(quiet_seconds=100) == []
    watcher.source = watcher.connect(sheets_quiet_seconds=10).at(server.uri)
    assert watcher.news() == ["Book"]


def test_a_large_file_comes_in_blocks(server, watcher, monkeypatch):
    monkeypatch.setattr(client, "_BLOCK_BYTES", 100)
    server.put("1.csv", body := bytes(range(256)))
    assert watcher.read(*watcher.source.list()) == body


def test_rejected_tokens_and_partial_searches_lose_nothing(server, watcher):
    for n in range(5):
        server.put(f"{n}.csv", "x")
    server.incomplete_searches = 1
    with pytest.raises(SourceUnavailable, match="incompleteSearch"):
        watcher.news()
    server.rejected_page_tokens = 1
    server.fail(403, times=2, code="userRateLimitExceeded")
    assert len(watcher.news()) == 5
    server.put("new.csv", "x")
    server.rejected_page_tokens = 1
    assert watcher.news() == ["new.csv"]


def test_faults_of_setup_say_what_to_fix(server, watcher):
    def problem(uri=server.uri, **changes):
        return watcher.connect(**changes).at(uri).check()[-1].problem

    assert f"shared with {server.email}" in problem("gdrive://UNSHARED")
    assert "drive.key_path" in problem(key=None, key_path="missing.json")
    assert "not a service account" in problem(key='{"private_key": "secret"}')
    server.key_is_active = False
    assert "invalid_grant" in problem() and "PRIVATE" not in problem()
