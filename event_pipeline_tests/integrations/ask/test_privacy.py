from event_pipeline.integrations.ask.from_tables import ask_tables
from event_pipeline_tests.core.declared import payments
from event_pipeline_tests.core.declared.stages import CELL, OTHER, wide
from event_pipeline_tests.homes import TABLE
from event_pipeline_tests.privacy.files import KEYED, found_in
from event_pipeline_tests.privacy.test_model_requests import sent

pytest_plugins = ["event_pipeline_tests.llm_server"]


def test_ask_hides_names_made_from_data_and_still_queries_them(home, llm_server):
    home.load("a.json", KEYED["keys.json"])
    home.load("b.json", KEYED["nested_keys.json"], table="shop.votes")
    home.configure(llm=llm_server.settings())

    def answer(request):
        [sales_table, _] = request.fenced("tables")
        name = sales_table["columns"][1]["name"]
        return {"sql": f'SELECT sum("{name}"){"" if request.fenced("failed") else ", nothing"} FROM {TABLE}'}

    llm_server.reply(answer)
    assert 'sum("zelda_at_example_com")' in ask_tables(home.pipeline, "How many?").query.sql
    assert len(llm_server.requests) == 2 and not found_in(sent(llm_server))


def test_the_model_sees_neither_the_keys_nor_the_values_of_other_headers(home, llm_server):
    payments.declare(home)
    payments.load(home, "a.csv", wide([1]))
    home.configure(llm=llm_server.settings())
    sql = f"SELECT _other, _other['Fund'] FROM {payments.TABLE}"
    llm_server.reply(lambda request: {"sql": sql if request.fenced("failed") else f"SELECT no FROM {payments.TABLE}"})
    assert ask_tables(home.pipeline, "Which?").result.rows == [(OTHER, CELL)]
    told = str([request.fenced("tables") for request in llm_server.requests])
    assert "map<text, text>" in told
    assert not any(text in told for text in ("Fund", "Centre", "007", "a=b"))
