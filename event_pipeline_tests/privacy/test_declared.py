"""Rules and transforms spell out what cells hold. Markers are planted in them, and sought in all that is told."""

from event_pipeline.core.views.plans import BatchView, pending_plans
from event_pipeline.defs import metadata
from event_pipeline.defs.screen import Screen
from event_pipeline.integrations.alerts.texts import plan_waits
from event_pipeline_tests.core.declared.payments import INTENT, TABLE, declare, load, payments, send, write_intent
from event_pipeline_tests.core.plan.test_advice import advising
from event_pipeline_tests.defs.test_screen import batch_of, stored
from event_pipeline_tests.privacy.files import found_in
from event_pipeline_tests.privacy.test_model_requests import sent

pytest_plugins = ["event_pipeline_tests.llm_server"]

MARKED = INTENT.replace("invoice, refund", "invoice, Larkspur").replace("R[0-9]+", "R[0-9]+|zelda")
GRID = "paid_on,Status,Ref,Orla Quennell,Mei Zabrowski\n" + "".join(
    f"2025-03-{13 + n},hunter2,yorick R{n},{n}.10,{n}.20\n" for n in range(12)
)
TRANSFORMS = [
    "amount: unpivot supplier '* Quennell' '* Zabrowski'",
    "payer: constant 'Zelda Price'",
    "Status: keep hunter2",
    "Status: values hunter2=invoice",
    r"Ref: extract 'yorick (R\d+)'",
]


def told(home):
    """Of each plan that waits, in Dagster and in an alert."""
    screen, settings = Screen(home.pipeline), home.pipeline.settings
    views = pending_plans(home.pipeline.ledger, settings)
    batch = BatchView(None, [], [], ids := [view.id for view in views], ids, home.pipeline.ledger, settings)
    alerts = [plan_waits(view.plan, screen.names(view.plan), 0, settings.review) for view in views]
    pages = metadata.of_proposals(batch, screen)
    return f"{pages} {[(alert.title, alert.lines) for alert in alerts]}"


def load_grid(home):
    load(home, "a.csv", GRID, "acme", transforms=TRANSFORMS, map={"Status": "kind", "Ref": "reference"})


def test_a_declaration_is_told_without_its_values_or_patterns(home, dagster):
    write_intent(home, MARKED)
    plan = home.declare(TABLE)
    assert "kind text (Values: as declared)" in told(home) and not found_in(told(home))
    home.approve(plan)
    load(home, "a.csv", payments(range(20), kind="Larkspur"))
    write_intent(
        home,
        MARKED.replace("Larkspur", "Yorick").replace("  Values", "  Required: yes\n  Values")
        + "- area: Where.\n  Values: Quennell\n",
    )
    home.declare(TABLE)
    assert "20 loaded rows that would break it" in told(home) and not found_in(told(home))
    graph = dagster.defs.resolve_asset_graph()
    specs = [graph.get_check_spec(key).description for key in graph.asset_check_keys]
    assert not found_in(f"{specs} {graph.get(dagster.names.table(TABLE)).metadata}")


def test_a_question_about_near_spellings_quotes_none(home):
    declare(home, MARKED)
    plan = home.plan(send(home, "a.csv", payments(range(20), kind="LARKSPUR")).plan)
    assert "values" in {question.kind for question in plan.questions}
    assert "spelled nearly" in told(home) and not found_in(told(home))


def test_transforms_and_unpivoted_headers_reach_neither_dagster_nor_an_alert(home, dagster):
    declare(home)
    load_grid(home)
    wider = GRID.replace("paid_on,", "Zq,paid_on,").replace("\n2025-03", "\nz,2025-05").replace("yorick R3", "zelda R3")
    later = GRID.replace("Orla", "Jonas").replace("2025-03", "2025-04").replace("3.10", "tbc")
    assert dagster.launch(batch_of(dagster, {"b.csv": wider, "c.csv": later}, TABLE)).success
    assert "| amount | amount |" in told(home) and not found_in(told(home)) and not found_in(stored(home))
    assert not found_in(Screen(home.pipeline).message(f"{TABLE}: cells under '* Quennell' '* Zabrowski'"))


def test_a_model_is_not_told_transforms_or_the_headers_that_they_unpivot(home, llm_server):
    declare(home)
    load_grid(home)
    home.configure(llm=llm_server.settings())
    llm_server.reply(advising({}))
    send(home, "b.csv", GRID.replace("paid_on,", "Zq,paid_on,").replace("\n2025-03", "\nz,2025-05"), "acme")
    assert llm_server.requests and not found_in(sent(llm_server))


def test_a_model_is_told_the_right_name_of_a_column_that_a_reviewer_added(home, llm_server):
    declare(home)
    load(home, "a.csv", "paid_on,amount,Zq\n2025-03-14,1.00,x\n", new={"Zq": "area"})
    home.configure(llm=llm_server.settings())
    llm_server.reply(advising({}))
    send(home, "b.csv", "paid_on,amount,Wv\n2025-03-15,2.00,y\n", "york")
    names = [field["name"] for field in llm_server.requests[0].fenced("table")["avro_schema"]["fields"]]
    assert "area" in names and "_other" not in names
