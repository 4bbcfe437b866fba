"""Unsent edits outlast the plan that they were made on, in real Chromium."""

import pytest
from playwright.sync_api import expect

from event_pipeline.core.plan import backlog
from event_pipeline_tests.homes import TABLE
from event_pipeline_tests.web.test_replaced_plans import move_on


@pytest.fixture(autouse=True)
def _none_is_made_again_at_once(monkeypatch):
    for name in ("FEW_PLANS", "FIRST_IN_LINE", "TRIES"):
        monkeypatch.setattr(backlog, name, 0)


def test_edits_follow_a_plan_however_often_it_is_replaced(home, page, waiting):
    def expect_edits(notice):
        expect(page.locator("main")).to_contain_text(notice)
        expect(page.get_by_label("Name of the new column for courier")).to_have_value("carrier")
        expect(page.get_by_label("Column for item", exact=True)).to_have_value("-skip")

    page.goto(f"/plans/{waiting}")
    page.get_by_label("Name of the new column for courier").fill("carrier")
    page.get_by_label("Column for item", exact=True).select_option("-skip")
    expect(page.locator("#effects")).to_contain_text("ADD COLUMN carrier")
    page.wait_for_load_state("networkidle")
    move_on(home)
    assert [plan.status for plan in home.plans()] == ["outdated"]
    page.reload()
    expect_edits("Your edits are carried over")

    page.goto("/")
    for header, cell in (("weight", "7.5"), ("email", "ann@example.com")):
        move_on(home, header, cell)
        current = home.plan(home.pending()[0]).id
    page.goto(f"/plans/{current}")
    expect_edits("Your edits are carried over")
    page.reload()
    expect_edits("ADD COLUMN carrier")


def test_a_correction_on_the_grid_outlasts_its_plan(home, page, waiting):
    page.goto(f"/tables/{TABLE}/plans")
    cell = page.locator("a.cell[data-source=courier]")
    cell.click()
    page.locator("#editor-choice").select_option("-skip")
    page.locator("#editor-choice").press("Enter")
    expect(cell).to_have_attribute("data-choice", "-skip")
    move_on(home)
    page.reload()
    expect(cell).to_have_attribute("data-choice", "-skip")
    expect(page.locator("#kept")).to_be_visible()
    assert home.pending() != [waiting]
