"""Every kind of repair's plan can be told to Dagster and to a channel."""

import pytest

from event_pipeline.core.repair.columns import Merge, Retire
from event_pipeline.core.repair.forget.request import Forget
from event_pipeline.core.repair.mapping_file import TableSpec
from event_pipeline.core.repair.mapping_import import Import
from event_pipeline.core.repair.proposals import propose_repair
from event_pipeline.core.repair.remap import Remap
from event_pipeline.core.repair.replay import Replay
from event_pipeline.core.repair.rollback import Rollback
from event_pipeline.core.repair.unload import Unload
from event_pipeline.core.views import plans
from event_pipeline.core.views.plans import BatchView
from event_pipeline.defs import metadata
from event_pipeline.defs.screen import Screen
from event_pipeline.integrations.alerts.texts import plan_waits
from event_pipeline.plans.edits import Choice, Edits
from event_pipeline.plans.mapping import Fix
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.privacy.files import found_in


def rollback(home):
    home.approve(home.retire(TABLE, "item"))
    home.approve(home.rename(TABLE, "zelda_at_example_com", "votes"))
    return Rollback(version=1)


def replay(home):
    home.configure(tables={TABLE: {"mode": "upsert", "key": ["sale_id"]}})
    mended = home.load(
        "b.csv", sales(100, 200, ",zelda@example.com,label", ",3,") + "5,item 1,Quennell,2025-03-14,3,\n"
    )
    return Replay(fixes=(Fix(source="price", old="Quennell", new="1.25"),), at_risk=((mended.id, 202),))


def merge(home):
    home.load("b.csv", sales(100, 30).replace("item,", "zz,", 1).replace("item ", "kit"), partner="bolt")
    return Merge(column="zz", into="item")


REQUESTS = {
    "rollback": rollback,
    "replay": replay,
    "unload": lambda home: Unload(file_ids=(1,)),
    "merge": merge,
    "retire": lambda home: Retire(column="zelda_at_example_com"),
    "remap": lambda home: Remap(partner="acme", edits=Edits(choices={"item": Choice(column="article", new=True)})),
    "import": lambda home: Import(spec=TableSpec.model_validate({"columns": {"extra": {"type": "text"}}})),
    "forget": lambda home: Forget(partner="acme"),
}


@pytest.mark.parametrize("kind", REQUESTS)
def test_a_repair_is_told_without_cells(home, kind):
    home.load("a.csv", sales(1, 30, ",zelda@example.com,label", ",3,"))
    view = plans.plan_view(
        home.pipeline.ledger,
        home.pipeline.settings,
        propose_repair(home.pipeline, "" if kind == "forget" else TABLE, REQUESTS[kind](home)),
    )
    screen = Screen(home.pipeline)
    batch = BatchView(None, [], [], [view.id], [view.id], home.pipeline.ledger, home.pipeline.settings)
    page = str(metadata.of_proposals(batch, screen))
    alert = plan_waits(view.plan, screen.names(view.plan), 0, home.pipeline.settings.review)
    assert view.plan.repair.kind == kind and view.id in page and view.id in alert.title
    assert not found_in(page + str(alert.lines))
