import json

import pytest

from event_pipeline_tests.core.plan.test_advice import advising
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.privacy.files import ALL, WITH_HEADERS, found_in

pytest_plugins = ["event_pipeline_tests.llm_server"]


def sent(server):
    return "\n".join(request.text for request in server.requests)


@pytest.mark.parametrize("name", [name for name in ALL if not name.startswith("broken")])
@pytest.mark.parametrize("table", [TABLE, None])
def test_no_marker_reaches_the_model(home, llm_server, name, table):
    home.configure(llm=llm_server.settings())
    llm_server.reply(advising({}))
    home.send(name, ALL[name], table=table)
    assert llm_server.requests and not found_in(sent(llm_server))


def test_the_model_gets_shapes_and_counts_unless_the_settings_ask_for_values(home, llm_server):
    llm_server.reply(advising({}))
    for partner, given in (("acme", {}), ("bolt", {"send_values": True})):
        home.configure(llm=llm_server.settings(**given))
        home.send("a.csv", WITH_HEADERS["samples.csv"], partner=partner)
    private, whole = (request.fenced("file_data") for request in llm_server.requests)
    plain = ["100", "item 2", "0.25", "2025-03-23"]
    assert private["sample_rows"][0] == [*plain, "9999 9999 9999 9999", "aaaaaa9", "Aaaa Aaaaaaaa"]
    assert [header["distinct"] for header in private["headers"]] == [12, 7, 12, 12, 1, 1, 1]
    assert whole["sample_rows"][0] == [*plain, "[16 digits]", "hunter2", "Orla Quennell"]


def test_the_column_that_a_header_fills_can_mark_it_as_personal(home, llm_server):
    first = home.send("a.csv", sales(1, 12, ",amt", ",52000"))
    home.approve(first.plan, new={"amt": "salary"})
    home.configure(llm=llm_server.settings())
    llm_server.reply(advising({}))
    home.send("b.csv", sales(20, 12, ",amt,zz", ",52000,7"))
    assert llm_server.requests[0].fenced("file_data")["sample_rows"][0][-2:] == ["99999", "7"]


def test_advice_on_a_hidden_header_and_a_hidden_column_finds_both(home, llm_server):
    home.load("a.json", json.dumps([{"sale_id": n, "zelda@example.com": n} for n in range(6)]))
    home.configure(llm=llm_server.settings())
    llm_server.reply(advising({"aaaaaa@aaaaaaa.aaa": "hidden_1"}))
    receipt = home.send("b.json", json.dumps([{"sale_id": n, "yorick@example.org": 900 + n} for n in range(6)]))
    [column] = [each for each in home.plan(receipt.plan).columns if "@" in each.source]
    assert (column.source, column.target) == ("yorick@example.org", "zelda_at_example_com")
    assert any("The model" in line for line in column.evidence) and not found_in(sent(llm_server))
