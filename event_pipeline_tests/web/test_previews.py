"""Previews come from what is stored with a plan, say when that is not enough, and keep nothing that is forgotten."""

import io
import json
import random
from collections import Counter
from threading import Event

import pyarrow.csv as pa_csv
import pyarrow.parquet as pq
import pytest

from event_pipeline import Home
from event_pipeline.archive.local import Archive
from event_pipeline.convert.derived_cells import Cells
from event_pipeline.core.approve import decisions
from event_pipeline.core.plan import planner
from event_pipeline.core.plan.planner import Planner
from event_pipeline.core.read import excerpt_store, excerpts, file_profiles, previews
from event_pipeline.core.read.cache import kept_by
from event_pipeline.core.read.previews import Sampling, WholeReading
from event_pipeline.errors import PipelineError
from event_pipeline.plans.edits import parse_edits
from event_pipeline.readers.columnar import sizes
from event_pipeline.recent_cache import RecentCache
from event_pipeline.schema.names import quarantine_table
from event_pipeline_tests.homes import TABLE
from event_pipeline_tests.web.visitors import Visitor, edit

SAMPLE = "From a sample"
WHOLE = {"whole": "1"}


def orders(rows=60, first=1, extra=True):
    """Only its last row has a reference that is no number, and a code without digits."""
    lines = (
        f"{n},{n % 7}.50,{('open', 'paid')[n % 2]}" + f",R-{n},C{n}" * extra for n in range(first, first + rows - 1)
    )
    last = f"{first + rows},1.50,paid" + ",R-x,none" * extra
    return "\n".join(["id,amount,status" + ",ref,code" * extra, *lines, last]) + "\n"


@pytest.fixture(autouse=True)
def _all_is_stored(monkeypatch):
    monkeypatch.setattr(previews, "_WORTH_STORING_BYTES", 0)


@pytest.fixture
def long_plan(home, monkeypatch):
    """Its file is longer than its excerpt."""
    monkeypatch.setattr(excerpts, "MAX_ROWS", 20)
    return home.send("a.csv", orders()).plan


@pytest.fixture
def calls(monkeypatch):
    counted = Counter()

    def count(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: (counted.update([name]), original(*a, **k))[1])

    for owner, name in ((Archive, "path"), (Cells, "typed"), (file_profiles, "profile_file"), (Planner, "propose")):
        count(owner, name)
    return counted


def stored(home):
    return list((home.pipeline.settings.state / excerpt_store.FOLDER).glob("*"))


def previewed(visitor, plan, fields):
    return visitor.submit(visitor.open(f"/plans/{plan}"), f"/plans/{plan}", fields)


def test_another_process_reads_no_file_and_casts_only_what_is_edited(home, visitor, calls):
    plan = home.send("a.csv", orders()).plan
    calls.clear()

    assert visitor.submit(visitor.open(f"/plans/{plan}"), f"/plans/{plan}/prepare").status == 204
    assert calls == {"typed": 5}
    calls.clear()
    page = previewed(visitor, plan, edit("amount", transform="multiply 2") | edit("code", to="-skip"))

    assert calls == {"typed": 1, "propose": 1}
    assert "60 rows · 0 quarantined" in page.text and SAMPLE not in page.text


def test_a_sample_says_so_and_all_the_rows_give_the_count(visitor, long_plan, calls):
    fields = edit("code", transform=r"extract '(\d+)'")
    page = previewed(visitor, long_plan, fields)
    assert f"20 rows tried · 0 quarantined · 1 DDL statement {SAMPLE}" in page.text and not calls["path"]

    page = visitor.submit(page, f"/plans/{long_plan}", WHOLE)
    assert "60 rows · 1 quarantined" in page.text and SAMPLE not in page.text


def test_a_large_files_first_rows_serve_a_rename_and_all_are_counted_for_a_transform(home, visitor, monkeypatch):
    monkeypatch.setattr(planner, "WHOLE_TRIAL_BYTES", 0)
    monkeypatch.setattr(excerpts, "MAX_ROWS", 20)
    monkeypatch.setattr(sizes, "_MAX_ROWS", 16)
    written = io.BytesIO()
    pq.write_table(pa_csv.read_csv(io.BytesIO(orders().encode())), written)
    plan, fields = home.send("a.parquet", written.getvalue()).plan, edit("code", transform=r"extract '(\d+)'")

    page = previewed(visitor, plan, edit("code", name="label") | edit("ref", to="-skip"))
    assert "60 rows · 0 quarantined" in page.text and SAMPLE not in page.text
    assert "60 rows · 1 quarantined" in previewed(visitor, plan, fields | WHOLE).text
    assert f"16 rows tried · 0 quarantined · 1 DDL statement {SAMPLE}" in previewed(visitor, plan, fields).text


def test_what_only_a_sample_showed_is_not_approved(home, visitor, long_plan):
    page = previewed(visitor, long_plan, edit("ref", transform="extract 'R-(.+)'"))
    assert "ref BIGINT" in page.text.upper().replace("REF", "ref").replace('"', "").replace("`", "")

    page = visitor.submit(page, f"/plans/{long_plan}/approve")
    assert "Nothing was approved yet" in page.text and SAMPLE not in page.text and home.pending() == [long_plan]

    visitor.submit(page, f"/plans/{long_plan}/approve")
    assert home.column("ref")[-1] == "x"


def test_approving_plans_the_file_once_and_loads_no_excerpt(home, visitor, calls):
    plan = home.send("a.csv", orders(200)).plan
    page = previewed(visitor, plan, edit("code", name="number", transform=r"extract '(\d+)'"))
    calls.clear()

    visitor.submit(page, f"/plans/{plan}/approve")

    assert calls["propose"] == 1 and len(home.column("number")) == 199
    assert "201,1.50,paid,R-x,none" in str(home.query(f"FROM {quarantine_table(TABLE)}").to_pylist())


def test_a_refusal_by_a_sample_says_so(home, visitor, monkeypatch):
    monkeypatch.setattr(excerpts, "MAX_ROWS", 20)
    plan = home.send("a.csv", orders()).plan
    page = previewed(visitor, plan, edit("code", transform="keep none"))
    assert "leave no row" in page.text and SAMPLE in page.text
    assert "1 row · 59 filtered out" in visitor.submit(page, f"/plans/{plan}", WHOLE).text


def test_a_sample_is_unpivoted_and_filtered(visitor, long_plan):
    page = previewed(
        visitor, long_plan, {"transform": "cell: unpivot kind ref code"} | edit("status", transform="keep paid")
    )
    assert "20 rows tried · 20 filtered out" in page.text and SAMPLE in page.text
    assert "62 rows · 58 filtered out" in visitor.submit(page, f"/plans/{long_plan}", WHOLE).text


def test_a_question_that_all_the_rows_raised_stays_beside_a_sample(home, visitor, monkeypatch):
    monkeypatch.setattr(excerpts, "MAX_ROWS", 20)
    plan = home.send("a.csv", orders() + "1,2,3,4,5,6,7\n" * 30).plan
    page = previewed(visitor, plan, edit("code", to="-skip"))
    assert SAMPLE in page.text and "30 of 90" in page.text and '"question" hidden' not in page.response.text


def test_a_remap_samples_a_few_files(home, visitor):
    for number in range(previews.SAMPLED_FILES + 1):
        home.load(f"{number}.csv", orders(5, 10 * number, extra=False))
    path = f"/tables/{TABLE}/remap?partner=acme"
    page = visitor.submit(visitor.open(path), path, edit("status", transform="keep paid"))
    assert "9 filtered out" not in page.text and f"6 filtered out {SAMPLE}" in page.text

    page = visitor.submit(page, path, WHOLE)
    assert "8 filtered out" in page.text and SAMPLE not in page.text


def test_rows_that_the_page_has_are_not_sent_again(visitor, long_plan):
    page = visitor.open(f"/plans/{long_plan}")
    stamps = " ".join(part[:12] for part in page.response.text.split('data-stamp="')[1:])
    answer = visitor.submit(page, f"/plans/{long_plan}", edit("code", name="label") | {"stamps": stamps})
    assert (
        answer.response.text.count('class="row"') == 1 and edit("code", name="label").items() <= answer.fields.items()
    )


def test_a_reviewers_next_preview_stops_a_pass_over_the_file(visitor, long_plan, monkeypatch):
    page, opened = visitor.open(f"/plans/{long_plan}"), WholeReading.open

    def overtaken(*given):
        assert visitor.submit(page, f"/plans/{long_plan}").status == 200
        return opened(*given)

    monkeypatch.setattr(WholeReading, "open", overtaken)
    assert visitor.submit(page, f"/plans/{long_plan}", WHOLE).status == 204


def test_changed_settings_and_damaged_entries_are_not_served(home, long_plan):
    home.configure(formats={"theirs": {"null_words": ["open"]}}, partners={"acme": {"format": "theirs"}})
    assert "open" not in previewed(Visitor(home), long_plan, edit("code", to="-skip")).text.partition("Before and")[2]

    for path in stored(home):
        path.write_bytes(path.read_bytes()[:-9])
    assert "60 rows" in previewed(Visitor(home), long_plan, WHOLE).text


def test_forget_empties_the_folder_and_another_process_its_memory(home, visitor, long_plan):
    previewed(visitor, long_plan, edit("code", to="-skip"))
    kept, left = kept_by(visitor.app.state.site.pipeline), {path: path.read_bytes() for path in stored(home)}
    assert kept.recent.size and len(left) == 2

    home.approve(forget := home.forget("acme"))
    assert not stored(home) and "excerpts" not in json.dumps(forget.as_json())

    for path, content in left.items():  # as on another machine
        path.write_bytes(content)
    with visitor.app.state.site.previews.reading("anyone"):
        assert not kept.recent.size and not stored(home)


def test_the_caches_are_bounded(home, monkeypatch):
    recent = RecentCache(100)
    for key in "abcd":
        recent.put(key, key, 40)
    recent.put("large", "large", 101)
    assert list(map(recent.get, ["a", "b", "c", "d", "large"])) == [None, None, "c", "d", None]

    home.send("a.csv", orders())
    monkeypatch.setattr(excerpt_store, "MAX_BYTES", bound := sum(path.stat().st_size for path in stored(home)) + 999)
    home.send("b.csv", orders(61), partner="bolt")
    assert 0 < sum(path.stat().st_size for path in stored(home)) <= bound


EDITS = [
    {"skips": ["code"]},
    {"news": [("status", "state")]},
    {"maps": [("ref", "status")]},
    {"types": [("amount", "double")]},
    {"types": [("code", "long")]},
    {"transforms": ["amount: multiply 100"]},
    {"transforms": ["amount: multiply 100.0"]},
    {"transforms": [r"code: extract '(\d+)'"]},
    {"transforms": ["status: keep paid"]},
    {"transforms": ["total: add id amount"]},
    {"reading": {"null_words": ["paid"]}},
]


@pytest.mark.parametrize("rows_kept", [20, 100])
def test_a_preview_is_the_plain_one_unless_it_says_that_it_is_partial(home, monkeypatch, rows_kept):
    monkeypatch.setattr(excerpts, "MAX_ROWS", rows_kept)
    home.load("a.csv", orders(extra=False))
    plan_id, chance, exact = home.send("b.csv", orders(first=100)).plan, random.Random(rows_kept), 0
    with Home(home.path) as server:
        stored_plan, waiting = decisions.pending(server.pipeline, plan_id)

        def outcome(pipeline, edits):
            try:
                return decisions.edited_plan(pipeline, stored_plan.plan, waiting, edits)
            except PipelineError as error:
                return str(error)

        for _ in range(15):
            edits = parse_edits(stored_plan.plan, **chance.choice(EDITS) | chance.choice(EDITS))
            with monkeypatch.context() as patch:
                patch.setattr(excerpt_store, "load", lambda *_: None)
                plain = outcome(home.pipeline, edits)
            with Sampling(server.pipeline) as sampling:
                assert outcome(server.pipeline, edits) == plain or sampling.is_partial
            with WholeReading(Event()):
                assert outcome(server.pipeline, edits) == plain
            exact += not sampling.is_partial
    assert exact == 15 if rows_kept == 100 else exact < 15
