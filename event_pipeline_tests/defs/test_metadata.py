from dataclasses import replace
from urllib.parse import unquote

import yaml
from markdown_it import MarkdownIt

from event_pipeline.core.views.plans import batch_view
from event_pipeline.defs import markdown, metadata
from event_pipeline.defs.launchpad import review_link
from event_pipeline.defs.screen import Screen
from event_pipeline.plans.plan import Question

AWKWARD = ["a|b", "a\\|b", "[x](y)", "![x](y)", "<b>x</b>", "**x**", "`x`", "~~x~~", "&amp;", "_x_", "x\\"]
AWKWARD += ["a_b_c", "a__b__ c", "a _b_", "&#35;", "# x", "> x", "<http:x>"]
render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse


def test_cells_read_back_as_the_text_they_were():
    cells = [token for token in render(markdown.table(("H",), [(x,) for x in AWKWARD], "")) if token.type == "inline"]
    assert [[(part.type, part.content) for part in cell.children] for cell in cells[1:]] == [
        [("text", text)] for text in AWKWARD
    ]


def test_what_cannot_be_markup_is_not_escaped_since_some_screens_show_it_as_written(home, dagster):
    plain = "s3://drops/in/march_1.csv#Sheet 2: R&D, done!"
    assert markdown.text(plain) == plain
    home.configure(feeds=[{"name": "inbox", "sources": ["s3://drops/_in"], "table": "shop.daily_sales"}])
    repository = dagster.defs.get_repository_def()
    described = [*repository.sensor_defs, *repository.get_all_jobs(), *dagster.defs.resolve_all_asset_specs()]
    shown = " ".join(each.description or "" for each in described)
    assert "s3://drops/_in" in shown and "shop.daily_sales" in shown and not {"\\", "`"} & set(shown)


def test_line_breaks_and_bare_addresses_are_defused():
    assert markdown.text("a\n\nb\x1b") == "a  b "
    shown = markdown.text("https://a.example www.a.example me@a.example").replace("\\", "")
    assert not any(start in shown for start in ("https://", "www.", "e@"))


def test_ddl_cannot_close_its_own_fence():
    [block] = render(markdown.sql(["a\n```\n# b"], ""))
    assert block.content == "a\n```\n# b\n"


def test_a_header_cannot_change_the_review_form():
    def form(*questions):
        return yaml.safe_load(unquote(review_link("012e45", questions).partition("config=")[2]))

    asked = Question(id="x\n      skip: [a]\u2028)", kind="date_order", text="", options=("dmy", "mdy"))
    assert form(asked) == form() and form()["ops"]["decide"]["config"]["plan"] == "012e45"
    assert len(review_link("012e45", [asked] * 200)) < 8000


def test_the_size_is_bounded_for_many_files_plans_and_columns(home):
    headers = [f"measure {n} " + "long " * 10 for n in range(200)]
    receipt = home.send("wide.csv", f"{','.join(headers)}\n" + f"{','.join('7' * 200)}\n" * 3)
    view = batch_view(home.pipeline.ledger, home.pipeline.settings, receipt.batch)
    view = replace(
        view,
        receipts=[receipt.replace(plan=f"{n:012}") for n in range(2000)],
        plan_ids=view.plan_ids * 2000,
        pending_ids=view.pending_ids * 2000,
    )
    screen = Screen(home.pipeline)
    screened = (build(view, screen) for build in (metadata.of_proposals, metadata.of_load))
    for shown in (metadata.of_arrivals(view), *screened):
        assert sum(len(str(getattr(entry, "value", entry))) for entry in shown.values()) < 200_000
    assert "140 more" in metadata.of_proposals(view, screen)[f"plan 1: acme, wide.csv ({receipt.plan})"].value
