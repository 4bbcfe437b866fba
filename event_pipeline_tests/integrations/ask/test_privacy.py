from event_pipeline.integrations.ask.from_tables import ask_tables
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
