import hashlib
import os
import random
import subprocess
import time
import tracemalloc
from types import SimpleNamespace

import pytest

from event_pipeline.core.intake import discovery
from event_pipeline.errors import PipelineError
from event_pipeline.ops.doctor import checks
from event_pipeline.settings.sftp import SftpSettings, sftp_address
from event_pipeline.sources.listing import SourceUnavailable
from event_pipeline.sources.pages import Pages, Shelf
from event_pipeline.sources.sftp import link, source
from event_pipeline_tests.homes import sales
from event_pipeline_tests.sources.places import states
from event_pipeline_tests.sshd import HOST_KEY_TYPES, PASSPHRASE, PASSWORD, USER

MB = 2**20


@pytest.fixture
def place(sftp_folder, monkeypatch):
    monkeypatch.setattr(link, "FIRST_PAUSE_SECONDS", 0)
    return sftp_folder


@pytest.fixture
def clock(monkeypatch):
    """The pipeline's own, as the source reads it."""
    made = SimpleNamespace(now=2e9, sleep=lambda seconds: None)
    made.time = lambda: made.now
    monkeypatch.setattr(source, "time", made)
    return made


def listing(home, place, uri=None):
    place.configure(home)
    return list(home.pipeline.sources.at(uri or place.uri, home.path).list())


def opened(home, item):
    return home.pipeline.sources.at(item.uri, home.path).open(item.fingerprint)


def fetched(home, item):
    with opened(home, item) as stream:
        return stream.read()


def refusal(home, place):
    with pytest.raises(SourceUnavailable) as caught:
        listing(home, place)
    return str(caught.value)


def findings(home, place):
    place.configure(home)
    return list(checks.source(home.pipeline, home.pipeline.settings.feeds[0].sources[0]))


def large(place, size, seed=1):
    body = random.Random(seed).randbytes(size)
    (place.path / "large.csv").write_bytes(body)
    os.utime(place.path / "large.csv", (1000, 1000))
    return body


class TestAddresses:
    @pytest.mark.parametrize(
        ("written", "spelt"),
        [
            ("SFTP://Ann@Files.Example:22//in/./a b/", "sftp://Ann@files.example/in/a b"),
            ("sftp://ann@corp.example@host:2222/100%?#", "sftp://ann%40corp.example@host:2222/100%?#"),
            ("sftp://ann@[::1]:2222/", "sftp://ann@[::1]:2222/"),
            ("sftp://ann@host", "sftp://ann@host/~"),
        ],
    )
    def test_a_place_has_one_spelling(self, written, spelt):
        assert sftp_address(written).uri == sftp_address(spelt).uri == spelt

    @pytest.mark.parametrize("user", ["ann:hunter2", "ann:hunter2/x", "ann:1/hunter2", "ann:h@hunter2"])
    def test_a_password_is_refused_and_not_repeated(self, home, user):
        uri = f"sftp://{user}@127.0.0.1:1/in"
        for attempt in (lambda: home.ingest(uri), lambda: home.configure(feeds=[{"name": "a", "sources": [uri]}])):
            with pytest.raises(PipelineError, match="password") as caught:
                attempt()
            assert "hunter2" not in str(caught.value)

    def test_a_host_takes_the_wider_settings_but_no_credentials_beside_its_own(self):
        hosts = {"A": {"private_key_path": "a", "retries": 1}, "bo@a:2222": {"password": "own"}, "b": {"retries": 0}}
        settings = SftpSettings(password="shared", timeout_seconds=3, hosts=hosts)

        def of(server):
            found = settings.of(sftp_address(f"sftp://{server}/").account)
            return found.password and found.password.get_secret_value(), bool(found.private_key_path), found.retries

        assert of("ann@a:2222") == of("bo@a") == (None, True, 1)
        assert of("bo@a:2222") == ("own", False, 1)
        assert of("ann@b") == ("shared", False, 0)

    def test_a_path_can_start_at_the_login_folder_or_name_one_file(self, home, place):
        place.put("acme/a.csv", "one")
        [under] = listing(home, place, f"{place.account}/~/{place.path.name}/")
        [named] = listing(home, place, under.uri)
        assert (under.folder, under.named, named.named, fetched(home, named)) == ("acme", False, True, b"one")


class TestHostKeys:
    @pytest.mark.parametrize("kind", HOST_KEY_TYPES)
    def test_any_one_of_its_keys_will_do_in_a_hashed_line(self, home, place, kind):
        place.known_hosts.write_text(f"{place.host} {place.server.public(kind)}\n")
        subprocess.run(["ssh-keygen", "-H", "-f", place.known_hosts], check=True, capture_output=True)
        assert place.known_hosts.read_text().startswith("|1|")
        place.known_hosts.write_text(f"# notes\nfaulty\n|1|x y z\n{place.known_hosts.read_text()}")
        assert listing(home, place) == []

    @pytest.mark.parametrize(
        ("lines", "cause"),
        [
            (None, "is not in"),
            ("", "is not in"),
            ("[127.0.0.1]:1 {real}", "is not in"),
            ("{host} {other}", "has changed"),
            ("{host} {other}\n127.0.0.1 {real}", "has changed"),
            ("@cert-authority {host} {real}", "has changed"),
            ("{host} {real}\n@revoked * {real}", "revoked"),
            ("{host} {real}\n@revoked 127.0.0.1 {real}", "revoked"),
            ("127.0.0.1 {real}\n@revoked {host} {real}", "revoked"),
        ],
    )
    def test_no_credentials_go_to_a_server_that_is_not_known(self, home, place, lines, cause):
        server, place.credentials = place.server, {"password": PASSWORD}
        place.known_hosts.unlink()
        if lines is not None:
            keys = {"real": server.public("ed25519"), "other": server.public("stranger")}
            place.known_hosts.write_text(lines.format(host=place.host, **keys))
        before = len(server.log())

        message = refusal(home, place)

        assert "host key" in message and cause in message and "ssh-keyscan" in message
        assert (place.relay.connections, USER in server.log()[before:]) == (1, False)

    def test_a_known_key_of_a_type_that_the_server_lacks_is_a_changed_key(self, home, place, tmp_path):
        subprocess.run(["ssh-keygen", "-q", "-t", "ecdsa", "-b", "384", "-N", "", "-f", tmp_path / "old"], check=True)
        place.known_hosts.write_text(f"{place.host} {(tmp_path / 'old.pub').read_text()}")
        assert "has changed" in refusal(home, place)

    def test_the_commands_in_the_message_mend_it(self, home, place):
        place.known_hosts.write_text(f"{place.host} {place.server.public('stranger')}\n")
        message = refusal(home, place)
        assert (
            subprocess.check_output(["ssh-keygen", "-lf", place.server.path / "ed25519"]).split()[1].decode() in message
        )
        for command in message.split("`")[1::2]:
            subprocess.run(command, shell=True, check=True, capture_output=True)
        assert listing(home, place) == []

    def test_the_check_cannot_be_turned_off(self, home, place):
        place.options = {"known_hosts": None}
        with pytest.raises(PipelineError, match="known_hosts"):
            place.configure(home)
        for nothing in ("/dev/null", "none", ""):
            place.options = {"known_hosts": nothing}
            assert "known_hosts" in refusal(home, place)


class TestSigningIn:
    def test_secrets_come_from_the_environment_and_differ_by_host(self, home, place, monkeypatch):
        monkeypatch.setenv("KEY", (place.server.path / "locked").read_text().strip())
        monkeypatch.setenv("PHRASE", PASSPHRASE)
        monkeypatch.setenv("WORD", PASSWORD)
        for own in ({"private_key": "${KEY}", "passphrase": "${PHRASE}"}, {"password": "${WORD}"}):
            place.credentials = {"password": "another's", "hosts": {f"127.0.0.1:{place.relay.port}": own}}
            assert listing(home, place) == []

    @pytest.mark.parametrize(
        ("key", "others", "cause"),
        [
            ("stranger", {}, "refused partner with the key SHA256:"),
            (None, {"password": "hunter2"}, "refused partner with the password"),
            ("locked", {}, "Passphrase must be specified"),
            ("locked", {"passphrase": "hunter2"}, "Incorrect passphrase"),
            ("user.pub", {}, "cannot be opened"),
            ("missing", {}, "No such file"),
            (None, {"private_key": "hunter2"}, "cannot be opened"),
            (None, {}, "no way to sign in"),
        ],
    )
    def test_a_refusal_names_its_cause_and_is_not_tried_again(self, home, place, key, others, cause):
        place.credentials = others | ({"private_key_path": str(place.server.path / key)} if key else {})
        message = refusal(home, place)
        assert cause in message and "hunter2" not in message
        assert place.relay.connections <= 1

    def test_a_batch_does_not_sign_in_wrongly_for_each_file(self, home, place):
        for number in range(5):
            place.put(f"{number}.csv", "one")
        items = listing(home, place)
        place.credentials = {"password": "wrong"}
        place.configure(home)
        for item in items:
            with pytest.raises(SourceUnavailable, match="refused"):
                fetched(home, item)
        assert place.relay.connections == 2


class TestUploadsInProgress:
    @pytest.mark.parametrize("server_time", [0, 4_000_000_000])
    def test_a_sensor_waits_until_size_and_time_stand_still(self, home, place, clock, server_time):
        place.options = {"quiet_seconds": 30}
        place.put("acme/b.csv.filepart", sales(11, 3))
        place.configure(home)
        [feed] = home.pipeline.settings.feeds

        def noted_after(seconds):
            clock.now += seconds
            return [file.size for file in discovery.watch(home.pipeline, feed, feed.sources[0]).fresh]

        for rows, moved in ((1, 0), (2, 0), (2, 1)):
            place.put("acme/a.csv", sales(1, rows))
            os.utime(place.path / "acme/a.csv", (server_time + moved,) * 2)
            assert noted_after(60) == []
        assert [noted_after(29), noted_after(1), noted_after(60)] == [[], [len(sales(1, 2))], []]
        pages = Pages()
        assert not list(home.pipeline.sources.at(place.uri, home.path).settled(pages, iter))
        [waiting] = Shelf(pages, "seen").items()
        assert "acme" not in str(waiting)

    def test_ingest_looks_twice(self, home, place, clock, caplog):
        place.options = {"quiet_seconds": 30}
        place.put("done.csv", sales(1, 3))
        place.put("growing.csv", sales(4, 1))
        clock.sleep = lambda seconds: place.put("growing.csv", sales(4, 2))
        place.configure(home)

        assert [offer.listed.uri for offer in discovery.offers_at(home.pipeline, [place.uri])] == [
            f"{place.uri}/done.csv"
        ]
        assert "growing.csv" in caplog.text
        with pytest.raises(PipelineError, match="half-written"):
            discovery.offers_at(home.pipeline, [f"{place.uri}/growing.csv"])

    @pytest.mark.parametrize("change", ["rewritten", "cut", "grown", "swapped while the connection is down"])
    def test_a_file_that_changes_during_its_download_is_not_archived(self, home, place, change):
        large(place, 12 * MB)
        [item] = listing(home, place)

        def write():
            if change.startswith("swapped"):
                large(place, 12 * MB, seed=2)
                return
            place.relay.limit = None
            with (place.path / "large.csv").open("r+b") as file:
                file.write(bytes({"rewritten": 12 * MB, "cut": 0, "grown": 13 * MB}[change]))
                file.truncate()

        place.relay.limit, place.relay.at_limit = MB, write
        with home.pipeline.archive.scratch() as archive:
            with pytest.raises(SourceUnavailable, match="changed"), opened(home, item) as stream:
                archive.store(stream, item.size, 100 * MB)
            assert not archive.contents()


class TestConnections:
    def test_a_dropped_download_goes_on_from_where_it_stopped(self, home, place):
        body = large(place, 12 * MB + 1)
        [item] = listing(home, place)
        place.relay.limit = 2 * MB  # so a download that started over would never end

        assert fetched(home, item) == body
        assert place.relay.connections > 6

    def test_downloads_that_share_a_dropped_connection_all_arrive(self, home, place):
        for number in range(12):
            place.put(f"acme/{number}.csv", sales(1000 * number, 400))
        place.relay.limit = 6000 + 9 * len(sales(11000, 400))
        assert states(place.tick(home)) == ["loaded"] * 12
        assert (len(set(home.column("sale_id"))), place.relay.connections > 1) == (4800, True)

    @pytest.mark.parametrize(("stalls", "cause"), [(False, "connection"), (True, "did not answer for 0.2 s")])
    def test_tries_are_bounded(self, home, place, stalls, cause):
        place.options = {"retries": 2} | ({"timeout_seconds": 0.2} if stalls else {})
        place.relay.limit, place.relay.stalls = 0, stalls
        message = refusal(home, place)
        assert cause in message and "3 tries" in message and place.relay.connections == 3

    def test_a_stalled_download_is_resumed(self, home, place):
        body = large(place, 3 * MB)
        place.options = {"timeout_seconds": 1, "retries": 10}
        [item] = listing(home, place)
        place.relay.limit, place.relay.stalls = 2 * MB, True
        assert fetched(home, item) == body
        assert place.relay.connections > 1

    def test_a_tick_and_a_download_have_time_limits(self, home, place, monkeypatch):
        place.put("a.csv", "one")
        place.options = {"download_seconds": 1e-9}
        with pytest.raises(SourceUnavailable, match="download_seconds"):
            fetched(home, *listing(home, place))
        monkeypatch.setattr(source, "LISTING_SECONDS", 0.2)
        place.relay.limit, place.relay.stalls = 0, True
        with pytest.raises(SourceUnavailable, match=r"took more than 0\.2 s"):
            place.tick(home)

    def test_many_files_and_folders_take_one_connection(self, home, place):
        for number in range(20):
            place.put(f"acme/{number}/a.csv", sales(10 * number, 2))
        assert states(place.tick(home)) == ["loaded"] * 20
        assert place.relay.connections == 1

    def test_a_large_file_is_not_held_in_memory(self, home, place):
        expected = hashlib.sha256(large(place, 48 * MB)).digest()
        [item] = listing(home, place)
        tracemalloc.start()
        try:
            with opened(home, item) as stream:
                first = stream.read(1)
                time.sleep(0.3)  # a slow reader must not let the rest pile up
                found = hashlib.file_digest(stream, lambda: hashlib.sha256(first)).digest()
            assert (found, tracemalloc.get_traced_memory()[1] < 16 * MB) == (expected, True)
        finally:
            tracemalloc.stop()


class TestFolders:
    def test_awkward_names_are_read_and_links_are_not(self, home, place):
        names = ["a b#?%41*.csv", "line\nbreak", "-rf ", "caf\udce9/M\udce4rz", r"M\xe4rz", "back\\slash", "~a/深/い"]
        for number, name in enumerate(names):
            place.put(name, "x" * number)
        (place.path / "loop").symlink_to(place.path)
        (place.path / "self").symlink_to("self")
        (place.path / "link.csv").symlink_to(place.server.path / "config")
        os.mkfifo(place.path / "pipe")

        items = listing(home, place)

        assert sorted(fetched(home, item) for item in items) == [b"x" * number for number in range(len(names))]
        assert rf"{place.uri}/caf\xe9/M\xe4rz" in [item.uri.encode().decode() for item in items]
        assert "loop" in findings(home, place)[0].note

    def test_what_cannot_be_read_keeps_nothing_else_waiting(self, home, place):
        for number, name in enumerate(("acme/a.csv", "acme/b.csv", "shut/c.csv")):
            place.put(name, sales(10 * number, 2))
        (place.path / "acme/b.csv").chmod(0)
        (place.path / "shut").chmod(0)

        loaded, failed = place.tick(home)

        assert (loaded.state, "Permission denied" in failed.reason, bool(failed.retry_at)) == ("loaded", True, True)
        assert "shut (Permission denied)" in findings(home, place)[0].note
        (place.path / "acme/b.csv").chmod(0o644)
        (place.path / "shut").chmod(0o755)
        assert [receipt.status for receipt in home.ingest(f"{place.uri}/acme/b.csv")] == ["loaded"]
        assert states(place.tick(home)) == ["loaded"]

    def test_doctor_reports_a_file_that_cannot_be_read_and_a_missing_folder(self, home, place):
        place.put("a.csv", "one")
        (place.path / "a.csv").chmod(0)
        assert "Permission denied" in findings(home, place)[1].problem
        place.uri += "/missing"
        [finding] = findings(home, place)
        assert "missing cannot be listed: No such file. Check the path" in finding.problem


@pytest.mark.both_ledgers
def test_a_forgotten_partner_does_not_come_back_from_the_server(home, place):
    place.put("acme/a.csv", sales(1, 3))
    place.put("bolt/a.csv", sales(11, 3))
    place.tick(home)

    home.approve(home.forget("acme").id)
    place.touch("acme/a.csv")
    place.tick(home)

    assert (sorted(home.column("sale_id")), home.verify().findings) == ([11, 12, 13], [])
