import json

import pytest

from event_pipeline import Home
from event_pipeline.errors import PipelineError
from event_pipeline_tests.core.declared import payments
from event_pipeline_tests.core.plan.test_advice import advising, outcome, renamed
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.privacy.files import ALL, found_in

pytest_plugins = ["event_pipeline_tests.llm_server"]


def outcomes(match):
    return {column.source: outcome(column) for column in match.columns}


@pytest.mark.parametrize("kind", ["declared", "intent", "file"])
def test_an_intent_is_a_target(home, kind):
    target = payments.TABLE
    if kind == "file":
        target = home.write(f"{target}.md", payments.INTENT)
    elif kind == "intent":
        payments.write_intent(home, payments.INTENT)
    else:
        payments.declare(home)
    match = home.match(target, home.write("s.csv", payments.payments(range(20), header=payments.HEADER.upper())))
    assert match.related and outcomes(match)["PAID_ON"] == ("map", "paid_on")
    assert not home.match(target, home.write("birds.csv", "bird,nest,eggs\nwren,oak,4\n")).related


def test_a_folder_with_no_state_is_left_without(home, tmp_path):
    intent, source = home.write("spend.payments.md", payments.INTENT), home.write("s.csv", payments.payments(range(9)))
    with Home(tmp_path / "empty") as empty:
        assert empty.match(intent, source).related
    assert not (tmp_path / "empty").exists()


def test_what_was_approved_for_a_partner_stands(home):
    home.load("first.csv", sales(1, 40))
    home.approve(home.send("b.csv", renamed(item="zz"), partner="bolt").plan, skip=["zz"])
    source = home.write("s.csv", renamed(200, item="zz"))
    assert outcomes(home.match(TABLE, source, partner="bolt"))["zz"] == ("map", None)
    assert outcomes(home.match(TABLE, source))["zz"] != ("map", None)


@pytest.mark.parametrize("target", ["shop.nothing", "none.md", "no/such.csv", ""])
def test_an_unknown_target_is_named(home, target):
    with pytest.raises(PipelineError, match="no such file, table or intent"):
        home.match(target, home.write("s.csv", sales(1, 3)))


def test_a_table_gets_the_models_advice_and_only_the_answers_are_kept(home, cli, llm_server):
    home.load("first.csv", sales(1, 40))
    home.configure(llm=llm_server.settings())
    llm_server.reply(advising({"zz": "item"}))
    source, before = home.write("s.csv", renamed(item="zz")), home.files()
    answer = json.loads(cli("match", TABLE, source, "--json").stdout)
    assert answer["related"] and answer["columns"][1].items() >= {"decision": "map", "target": "item"}.items()
    assert home.match(TABLE, source).model_dump(mode="json") == answer and len(llm_server.requests) == 2
    assert home.files() == before and not home.plans()

    home.approve(home.forget("acme"))
    home.configure(llm=None)
    home.load("other.csv", sales(2, 40), partner="cato")
    home.configure(llm=llm_server.settings())
    home.match(TABLE, source)
    assert len(llm_server.requests) == 4


def test_a_sample_gets_the_models_advice_under_its_own_headers(home, llm_server):
    home.configure(llm=llm_server.settings())
    llm_server.reply(advising({"zz": "the_item", "qq": {"new_name": "code"}}, absent=["shop_no"]))
    target = home.write("t.csv", renamed(1, (",Shop No", ",true"), item="The Item"))
    match = home.match(target, home.write("s.csv", renamed(100, (",qq", ",Z-9"), item="zz")))
    assert (outcomes(match)["zz"], outcomes(match)["qq"]) == (("map", "The Item"), ("new", None))
    assert match.absent == ("Shop No",)


@pytest.mark.parametrize("name", [name for name in ALL if not name.startswith("broken")])
def test_no_marker_of_either_file_reaches_the_model(home, llm_server, name):
    home.configure(llm=llm_server.settings())
    llm_server.reply(advising({}))
    private, plain = home.write(name, ALL[name]), home.write("plain.csv", "bird,nest\nwren,oak\n")
    home.match(private, plain)
    home.match(plain, private)
    assert len(llm_server.requests) == 2 and not found_in("".join(request.text for request in llm_server.requests))
