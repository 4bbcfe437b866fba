"""A sample's preview, and the count that follows it, in real Chromium."""

from playwright.sync_api import expect

from event_pipeline.core.read import excerpts
from event_pipeline.web.mapping_form import field_id
from event_pipeline_tests.web.test_previews import SAMPLE, orders


def test_all_the_rows_follow_a_sample_and_an_overtaken_count_is_dropped(home, page, monkeypatch):
    monkeypatch.setattr(excerpts, "MAX_ROWS", 20)
    plan, held = home.send("a.csv", orders()).plan, []
    page.goto(f"/plans/{plan}")
    page.route(
        f"**/plans/{plan}",
        lambda route: held.append(route) if "whole=" in route.request.post_data else route.continue_(),
    )
    verdict, transform = page.locator("#verdict"), page.locator(f"#transform-{field_id('code')}")

    def is_whole(request):
        return "whole=" in (request.post_data or "")

    page.get_by_label("Type and transform of code").click()
    with page.expect_request(is_whole):
        transform.fill("keep C1 C2")
    expect(verdict).to_contain_text("2 rows tried")
    expect(page.get_by_text("Checking them…")).to_be_visible()

    with page.expect_event("requestfailed", is_whole):
        transform.fill(r"extract '(\d+)'")
    page.unroute(f"**/plans/{plan}")
    expect(verdict).to_contain_text("60 rows · 1 quarantined")
    expect(verdict).not_to_contain_text(SAMPLE)
    assert page.locator("#rows .row").count() == 5
