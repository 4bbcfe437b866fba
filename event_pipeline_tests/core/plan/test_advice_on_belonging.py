import pytest

from event_pipeline.matching import belonging
from event_pipeline_tests.core.plan.test_advice import advising, outcome, planned, renamed
from event_pipeline_tests.homes import TABLE, sales

pytest_plugins = ["event_pipeline_tests.llm_server"]

CODES = {"aa": "sale_id", "bb": "item", "cc": "price", "dd": "sold_on"}
# The matcher misses `aa`, which keeps the file under the share that `shop` asks for.
CODED = renamed(sale_id="aa", item="bb", price="cc")


@pytest.fixture
def shop(home, llm_server, monkeypatch):
    monkeypatch.setattr(belonging, "PLAIN", 2)  # so that only suggested pairs count towards the share
    home.load("first.csv", sales(1, 40))
    home.configure(llm=llm_server.settings(), matching={"embedding_model": None, "belongs_share": 0.9})
    return home


def asks_table(plan):
    return "table" in [question.id for question in plan.questions]


@pytest.mark.parametrize("table", [TABLE, None])
def test_its_yes_loads_a_file_whose_columns_bear_it_out(shop, llm_server, table):
    llm_server.reply(advising(CODES, picks="sale_id"))
    receipt, plan, _ = planned(shop, CODED, table=table)
    assert (receipt.status, plan.table) == ("loaded", TABLE)
    assert any("bear that out" in note for note in plan.notes)


def test_its_yes_must_be_repeated_without_cells(shop, llm_server):
    first = advising(CODES)
    llm_server.reply(first, lambda request: first(request) | {"belongs": False})
    receipt, plan, _ = planned(shop, CODED, yes=True)
    assert receipt.status == "held" and asks_table(plan)


@pytest.mark.parametrize("table", [TABLE, None])
def test_its_yes_alone_leads_only_to_a_question(shop, llm_server, table):
    rows = "".join(f"Wren Street {n} in Oakfield,{n % 50}.5\n" for n in range(40))
    llm_server.reply(advising(CODES, picks="sale_id"))
    _, plan, _ = planned(shop, f"bb,cc\n{rows}", table=table, yes=True)
    assert plan.table == TABLE and asks_table(plan) and len(shop.rows()) == 40
    assert any("too little else" in note for note in plan.notes)


def test_its_no_holds_a_file_that_the_matcher_let_in(shop, llm_server):
    llm_server.reply(advising({"thing": "item"}, belongs="no"))
    receipt, plan, columns = planned(shop, renamed(item="thing"), yes=True)
    assert (receipt.status, outcome(columns["thing"])) == ("held", ("ask", "item")) and asks_table(plan)


def test_a_file_that_it_finds_no_table_for_gets_a_new_one(shop, llm_server):
    llm_server.reply(advising({}, picks="", table_name="returns"))
    assert planned(shop, renamed(item="thing"), table=None)[1].table == "feeds.returns"


def test_a_pick_that_its_own_advice_does_not_bear_out_is_given_up(shop, llm_server):
    llm_server.reply(advising({}, picks="sale_id"))
    assert planned(shop, "bird,nest\nwren,oak\n", table=None)[1].table == "feeds.new"


def test_one_request_with_no_cell_and_no_tables_name_covers_every_table(shop, llm_server):
    shop.configure(llm=None)
    for name in ("birds", "ships"):
        shop.load(f"{name}.csv", f"{name}_id,{name}_count\n1,2\n", table=f"secret.{name}")
    shop.configure(llm=llm_server.settings(send_values=True), matching={"embedding_model": None, "belongs_share": 0.9})
    llm_server.reply(advising(CODES, picks="sale_id"))
    assert planned(shop, CODED, table=None)[1].table == TABLE
    choose, _, _ = llm_server.requests
    assert ["birds_id", "birds_count"] in [table["columns"] for table in choose.fenced("tables")]
    assert "item 3" not in choose.text and "secret" not in choose.text


def test_it_may_pick_an_intent_that_has_no_table_yet(home, llm_server):
    home.write("prompts/tables/post.parcels.md", "Parcels.\n\n## Fields\n\n- carrier: Who takes it.", home.path)
    home.configure(llm=llm_server.settings())
    llm_server.reply(advising({"zz": {"new_name": "carrier"}}, picks="carrier"))
    _, plan, columns = planned(home, "zz,qq\n7,8\n", table=None)
    assert (plan.table, outcome(columns["zz"])) == ("post.parcels", ("new", "carrier"))
