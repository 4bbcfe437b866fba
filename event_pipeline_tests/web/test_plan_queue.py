"""Going from plan to plan, and on from every error."""

import re

import pytest

from event_pipeline.core.approve import decisions
from event_pipeline.errors import Unavailable
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.web.test_outcomes import UNCLEAR
from event_pipeline_tests.web.visitors import Visitor, edit


def link(page, key):
    found = re.search(rf'href="([^"]+)" data-key="{key}"', page.response.text)
    return found and found[1]


@pytest.fixture
def queue(home):
    """Files that wait for one table, for another, and for the first again."""
    home.load("a.csv", sales(1, 5))
    return [
        home.send("b.csv", sales(11, 5, ",courier", ",Swift Post")),
        home.send("c.csv", sales(21, 5), table="shop.other"),
        home.send("d.csv", sales(31, 5, ",is_gift", ",true"), partner="bolt"),
        home.send("e.csv", sales(41, 5, ",weight", ",7.5"), partner="cog"),
    ]


def test_next_and_previous_go_round_table_by_table(visitor, queue):
    ring = [f"/plans/{queue[place].plan}" for place in (0, 2, 3, 1)]
    pages = [visitor.open(path) for path in ring]
    assert [link(page, "n") for page in pages] == [*ring[1:], ring[0]]
    assert [link(page, "b") for page in pages] == [ring[-1], *ring[:-1]]
    assert [f"/tables/{TABLE}/plans" in page.links for page in pages] == [True, True, True, False]


def test_a_decision_leads_to_the_tables_next_plan_and_a_skipped_one_comes_round_again(home, visitor, queue):
    skipped, other, approved, rejected = queue
    page = visitor.decide(approved.plan)
    assert page.path == f"/plans/{home.receipt(rejected).plan}" and f"/files/{approved.id}" in page.links
    assert f"bolt → {TABLE} Approved by ada" in page.text and "d.csv 5 rows loaded" in page.text
    page = visitor.submit(page, f"{page.path}/reject", {"reason": "wrong month"})
    assert page.path == f"/plans/{home.receipt(skipped).plan}" and "rejected e.csv Not loaded." in page.text
    assert visitor.submit(page, f"{page.path}/approve", edit("courier", to="+new")).path == f"/plans/{other.plan}"


def test_plans_that_the_reviewer_may_not_decide_are_passed_over(home, queue):
    home.configure(tables={TABLE: {"approvers": ["grace"]}})
    visitor, other = Visitor(home), queue[1].plan
    barred = visitor.open(f"/plans/{queue[0].plan}")
    assert link(barred, "n") == f"/plans/{other}" and "Go to a plan that you may decide" in barred.text
    assert link(visitor.open(f"/plans/{other}"), "n") is None
    assert "No other plan waits for you" in visitor.decide(other).text


def test_an_address_that_names_no_last_plan_still_opens(visitor, waiting):
    assert visitor.open(f"/plans/{waiting}?after=nothing").status == 200


def test_a_refusal_leads_to_the_field_that_it_needs(home, visitor, waiting):
    unclear, forget = home.send("c.csv", UNCLEAR, table="shop.other").plan, home.forget("acme").id
    for page, field in [
        (visitor.decide(waiting, fields={"by": " "}), "by"),
        (visitor.decide(waiting, "reject"), "reason"),
        (visitor.decide(forget), "understood"),
        (visitor.decide(unclear), link(visitor.open(f"/plans/{unclear}"), "e")[1:]),
    ]:
        assert page.status == 422 and f"#{field}" in page.links and f'id="{field}"' in page.response.text


def test_refused_edits_can_be_discarded(visitor, waiting):
    page = visitor.decide(waiting, fields=edit("courier", name="no good!"))
    assert "Discard my edits" in page.text
    afresh = visitor.submit(page, f"/plans/{waiting}/discard")
    assert afresh.status == 200 and "no good!" not in afresh.fields.values()


def test_a_preview_that_cannot_be_made_can_be_tried_again(visitor, waiting, monkeypatch):
    def unavailable(*_):
        raise Unavailable("The archive does not answer.")

    monkeypatch.setattr(decisions, "edited_plan", unavailable)
    page = visitor.submit(visitor.open(f"/plans/{waiting}"), f"/plans/{waiting}")
    assert "The archive does not answer. Try again Open the file" in page.text


def test_an_outdated_plan_and_an_unknown_one_lead_on(home, visitor, waiting):
    retire = home.retire(TABLE, "item").id
    home.approve(home.rename(TABLE, "item", "article"))
    assert link(visitor.open(f"/plans/{waiting}"), "n") == f"/plans/{home.pending()[0]}"
    assert "Start it afresh from" in visitor.open(f"/plans/{retire}").text
    assert "Go to the Inbox" in visitor.open("/plans/nothing").text
