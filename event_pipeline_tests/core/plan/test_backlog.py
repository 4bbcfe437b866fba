"""Many plans wait, and a decision makes only some again. The limits are lowered, so that a few count as many."""

import random
from datetime import timedelta

import pytest

from event_pipeline.api.runner import Runner
from event_pipeline.core.approve.decisions import NotPending
from event_pipeline.core.plan import backlog, proposals
from event_pipeline.core.plan.planner import Planner
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.alerts import outbox, queue
from event_pipeline.ops.verify.runner import verify
from event_pipeline.web import loads
from event_pipeline_tests.homes import TABLE, Home, sales
from event_pipeline_tests.web.visitors import Visitor

OWN = {
    "courier": "Swift Post",
    "is_gift": "true",
    "weight": "7.5",
    "email": "ann@example.com",
    "website": "https://example.com/a",
    "opened_at": "2020-01-13T10:00:00",
    "aisle": "K-12",
    "comment": "left with the neighbour two doors down",
}


def with_own(number, *headers, **cells):
    cells = {header: OWN[header] for header in headers} | cells
    return sales(10 * number + 10, 5, "".join(f",{each}" for each in cells), "".join(f",{v}" for v in cells.values()))


def write(home, count):
    return [home.write(f"{n}.csv", with_own(n, header)) for n, header in enumerate(list(OWN)[:count])]


@pytest.fixture(autouse=True)
def _low_limits(monkeypatch):
    for name, limit in {"FEW_PLANS": 1, "FIRST_IN_LINE": 1, "TRIES": 0, "PLANS_PER_RUN": 2}.items():
        monkeypatch.setattr(backlog, name, limit)
    monkeypatch.setattr(proposals, "FEW_APPROVED", 1)
    monkeypatch.setattr(loads, "RETRY_SECONDS", 60)


@pytest.fixture
def planned(monkeypatch):
    """The id of each file that the planner is given."""
    ids, propose = [], Planner.propose
    monkeypatch.setattr(Planner, "propose", lambda self, file, *rest: ids.append(file.id) or propose(self, file, *rest))
    return ids


@pytest.fixture
def held(home):
    home.load("first.csv", sales(1, 5))
    return home.ingest(*write(home, 6))


def statuses(home):
    return [plan.status for plan in home.plans()]


@pytest.mark.parametrize("edits", [{}, {"skip": ["courier"]}], ids=["a column", "a mapping"])
def test_an_approval_plans_only_the_next_in_line_and_lists_mark_the_rest(home, cli, held, planned, edits):
    home.approve(held[0].plan, **edits)
    assert [each for each in planned if each != held[0].id] == [held[1].id]
    planned.clear()
    assert statuses(home) == ["pending", *["outdated"] * 4]
    assert cli("plans").output.count("out of date") == Visitor(home).open("/").text.count("out of date") == 4
    assert planned == [] and verify(home.pipeline).findings == []


def test_opening_an_outdated_plan_shows_the_current_one(home, cli, held):
    home.approve(held[0].plan)
    said = cli("plan", held[5].plan).output
    current = home.plan(home.receipt(held[5]).plan)
    assert "was out of date" in said and f"Plan {current.id}: pending" in said and current.version == 2
    assert home.plan(held[5].plan).successor == current.id
    assert Visitor(home).open(f"/plans/{held[4].plan}").path == f"/plans/{home.receipt(held[4]).plan}"
    assert statuses(home) == ["pending", "outdated", "outdated", "pending", "pending"]


def test_the_grid_shows_only_current_plans(home, held):
    home.approve(held[0].plan)
    page = Visitor(home).open(f"/tables/{TABLE}/plans")
    assert statuses(home) == ["pending"] * 5 and all(header in page.text for header in list(OWN)[1:6])


def test_an_outdated_plan_is_approved_only_if_it_still_says_the_same(home, held):
    both = home.send("both.csv", with_own(9, "courier", "aisle"))
    home.approve(held[0].plan)
    with pytest.raises(NotPending, match="out of date") as refusal:
        home.approve(both.plan)
    # The matcher now wonders whether its header means the new column.
    with pytest.raises(NotPending, match="out of date"):
        home.approve(held[3].plan)
    assert home.receipt(both).plan in str(refusal.value) and "aisle" not in home.types()
    [receipt] = home.approve(held[2].plan, by="ada")
    assert receipt.status == "loaded" and [each.decided_by for each in home.plan(receipt.plan).decisions] == ["ada"]


def test_an_outdated_plan_is_rejected_as_it_is(home, held):
    home.approve(held[0].plan)
    assert [each.status for each in home.reject(held[4].plan, "wrong month")] == ["rejected"]


@pytest.mark.both_ledgers
def test_files_that_an_approval_answers_load_wherever_they_stand_in_line(home, held):
    wide = home.send("wide.csv", with_own(10, "aisle", "comment"))
    freed = [
        home.send("same.csv", with_own(11, "aisle", "comment"), partner="bolt"),
        home.send("subset.csv", with_own(12, "aisle")),
        home.send("spelled.csv", with_own(13, COMMENT=OWN["comment"]), partner="cog"),
    ]
    loaded = [each.id for each in home.approve(wide.plan) if each.status == "loaded"]
    assert loaded == [wide.id, *(each.id for each in freed)]


def test_a_partners_answer_frees_their_other_files(home, held):
    dated = "sale_id,{},sold_on\n{},{},03/04/2025\n"
    asked = [
        home.send(f"{header}.csv", dated.format(header, 900 + n, cell), partner="bolt")
        for n, (header, cell) in enumerate((("item", "item 1"), ("price", "3.25")))
    ]
    [question] = home.asked(asked[0])
    assert [each.status for each in home.approve(asked[0].plan, answers={question: "dmy"})] == ["loaded"] * 2


@pytest.mark.parametrize("tries", [0, 1])
def test_a_header_that_only_the_matcher_knows_is_tried_first_or_else_when_opened(home, held, monkeypatch, tries):
    monkeypatch.setattr(backlog, "TRIES", tries)
    alike = home.send("alike.csv", with_own(10, couriers=OWN["courier"]), partner="bolt")
    home.approve(held[0].plan)
    assert home.receipt(alike).status == ("loaded" if tries else "held")
    home.plan(alike.plan)
    assert (home.receipt(alike).status, home.receipt(alike).mapping["couriers"]) == ("loaded", "courier")


def test_plans_approved_together_are_each_made_again_once(home, planned):
    home.load("first.csv", sales(1, 5))
    headers = ["courier", "weight", "opened_at", "aisle"]
    files = [home.write(f"{n}.csv", with_own(n, header)) for n, header in enumerate(headers)]
    held = home.ingest(*files)
    planned.clear()
    assert [each.status for each in home.approve([each.plan for each in held])] == ["loaded"] * 4
    assert planned == [each.id for each in held[1:]] and list(home.types())[4:] == headers


def test_outdated_plans_that_say_the_same_are_approved_together(home, held):
    home.approve(held[0].plan)
    assert [each.status for each in home.approve([held[2].plan, held[5].plan])] == ["loaded"] * 2


def test_yes_plans_each_file_at_most_three_times_and_starts_two_runs(home, planned, monkeypatch):
    home.load("first.csv", sales(1, 5))
    runs, run = [], Runner.run_batch
    monkeypatch.setattr(Runner, "run_batch", lambda *given: runs.append(1) or run(*given))
    planned.clear()
    assert {each.status for each in home.ingest(*write(home, 8), yes=True)} == {"loaded"}
    # On arrival, at its turn, and with the edit that keeps an unsure header apart. The last two are made together.
    assert len(planned) <= 3 * 8 and len(runs) == 2


@pytest.mark.parametrize("seed", range(2))
def test_yes_ends_as_if_every_plan_were_made_again_at_once(tmp_path, monkeypatch, seed):
    def outcome(name, few):
        monkeypatch.setattr(backlog, "FEW_PLANS", few)
        pick = random.Random(seed)
        with Home(tmp_path / name) as home:
            for number in range(7):
                home.write(f"{number}.csv", with_own(number, *pick.sample(list(OWN)[:4], pick.randint(1, 2))))
            receipts = [(each.status, each.mapping, each.rows) for each in home.ingest(home.drop, yes=True)]
            return receipts, [{name: row[name] for name in home.types()} for row in home.rows()]

    assert outcome("lazy", 1) == outcome("eager", 100)


def test_the_sensor_catches_up_in_steps_once_the_reviewers_are_idle(home, held, dagster, monkeypatch):
    home.approve(held[0].plan)
    assert dagster.run_due() and dagster.run_due() == []
    assert dagster.shown("inbox", "inferred_schema").description.count("out of date") == 4
    monkeypatch.setattr(backlog, "IDLE_AFTER", timedelta())
    dagster.run_due()
    assert statuses(home) == [*["pending"] * 3, *["outdated"] * 2]
    dagster.run_due()
    assert statuses(home) == ["pending"] * 5


def test_no_alert_describes_an_outdated_plan(home, held):
    home.approve(held[0].plan)
    home.configure(alerts={"channels": {"ops": {"url": "json://127.0.0.1:1"}}})
    queue.look(home.pipeline.ledger, home.pipeline.settings)
    with home.pipeline.ledger.read() as db:
        assert [each.event for each in outbox.newest(db, 10)] == ["plan_waiting"]


def made_again_twice(home, held):
    """A plan whose successors say what it said. The last is out of date in its turn."""
    home.approve(held[0].plan)
    first = home.plan(held[2].plan).id
    home.load("more.csv", with_own(20, "opened_at"), partner="bolt")
    assert len({held[2].plan, first, home.plan(first).id}) == 3
    home.load("most.csv", with_own(21, "website"), partner="bolt")
    return held[2].plan


@pytest.mark.parametrize("how", ["approve", "several", "reject"])
def test_the_id_of_a_plan_that_was_made_again_still_decides_it(home, held, how):
    old = made_again_twice(home, held)
    if how == "reject":
        home.reject(old, "wrong month")
    else:
        home.approve([old, home.plan(home.receipt(held[1]).plan).id] if how == "several" else old)
    assert home.receipt(held[2]).status == ("rejected" if how == "reject" else "loaded")
    with pytest.raises(NotPending):
        home.reject(old, "twice")


@pytest.mark.parametrize("comes_first", [False, True])
def test_an_old_id_does_not_decide_files_that_it_never_held(home, held, comes_first):
    home.approve(held[0].plan)
    if not comes_first:
        home.plan(held[2].plan)
    late = home.send("late.csv", with_own(20, "weight"))
    home.plan(held[2].plan)
    assert home.receipt(held[2]).plan == late.plan
    for decide in (home.approve, lambda plan: home.reject(plan, "wrong month")):
        with pytest.raises(NotPending, match=late.plan):
            decide(held[2].plan)


def test_a_plan_that_now_differs_is_refused_in_fitting_words_but_can_be_rejected(home, held):
    both = home.send("both.csv", with_own(9, "courier", "aisle"))
    home.approve(held[0].plan)
    with pytest.raises(NotPending, match=r"so it has no preview.*preview instead"):
        home.preview(both.plan)
    with pytest.raises(PipelineError, match=f"approved.\nPlan {both.plan} is out of date, so nothing was recorded"):
        home.approve([both.plan, held[2].plan])
    assert [(each.id, each.status) for each in home.reject(both.plan, "wrong month")] == [(both.id, "rejected")]
