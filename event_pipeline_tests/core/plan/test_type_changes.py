from datetime import date, datetime
from decimal import Decimal

import pytest

from event_pipeline.core.plan import planner
from event_pipeline.core.repair import replay_runner
from event_pipeline.core.views import tables
from event_pipeline.errors import PipelineError
from event_pipeline.plans.mapping import Fix
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.other_engine import read_with_duckdb


def column_of(*values, start=0):
    return "ref,value\n" + "".join(f'R{n},"{value}"\n' for n, value in enumerate(values, start))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("12", "7.25", [Decimal(12), Decimal("7.25")]),
        ("1.25", "0.004375", [Decimal("1.25"), Decimal("0.004375")]),
        ("1.25", "12345678901234567890.5", [Decimal("1.25"), Decimal("12345678901234567890.5")]),
        ("", "2025-05-02", [None, date(2025, 5, 2)]),
        ("2025-05-02", "2025-05-03 10:30", [datetime(2025, 5, 2), datetime(2025, 5, 3, 10, 30)]),
    ],
)
def test_a_column_that_changes_type_stays_one_column(home, first, second, expected):
    home.load("a.csv", column_of(first))
    [key] = home.column("_row_key")
    held = home.send("b.csv", column_of(second, start=1))
    assert held.status == "held"

    home.approve(held.plan)

    assert (list(home.types()), home.column("value"), home.column("_row_key")[0]) == (["ref", "value"], expected, key)
    elsewhere = read_with_duckdb(tables.table_view(home.pipeline.ledger, home.pipeline.lake, TABLE).metadata_location)
    assert [row["value"] for row in sorted(elsewhere, key=lambda row: row["ref"])] == expected


def test_turning_to_text_gives_values_as_written_and_frees_the_quarantine(home):
    home.load("a.csv", column_of("$1,200.50"))
    home.load("b.csv", column_of("$3.00", "TBD", start=1))
    home.approve(home.send("c.csv", column_of("14B", "DOCK", start=3)).plan, answers={"value.strays": "text"})

    assert home.column("value") == ["$1,200.50", "$3.00", "TBD", "14B", "DOCK"]
    assert home.quarantined() == []


@pytest.mark.parametrize(
    ("first", "odd", "asked"),
    [("12", "00731", "type"), ("12", "14B", "strays"), ("2025-05-02", "2016-11", "strays"), ("true", "7", "strays")],
)
@pytest.mark.parametrize("answer", ["quarantine", "text"])
def test_loaded_values_become_text_only_when_a_person_says_so(home, first, odd, asked, answer):
    home.load("a.csv", column_of(first))
    before = home.types()
    held = home.send("b.csv", column_of(first, odd, odd, start=1), yes=True)
    assert home.asked(held)[f"value.{asked}"].suggested == ("quarantine" if odd == "2016-11" else None)
    assert "=text" not in home.plan(held.plan).command

    home.approve(held.plan, answers={f"value.{asked}": answer})
    for left in home.pending():  # that so many rows are bad
        home.approve(left)

    if answer == "text":
        assert home.column("value") == [first, first, odd, odd]
    else:
        assert (home.types(), len(home.quarantined())) == (before, 2)


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(("kind", "good", "odd"), [("date", "2025-05-02", "2016-11"), ("long", "1", "1.5")])
def test_no_suggestion_gives_up_the_type_in_an_intent(home, is_first, kind, good, odd):
    home.write(f"{TABLE}.md", f"## Fields\n- value: Any.\n  Type: {kind}\n", home.path / "prompts" / "tables")
    if not is_first:
        home.load("a.csv", column_of(good))
    held = home.send("b.csv", column_of(good, odd, odd, start=1), yes=True)

    home.approve(held.plan)

    assert (home.types()["value"], len(home.quarantined())) == (kind, 2)


@pytest.mark.parametrize(
    ("edit", "values"),
    [
        ({"answers": {"value.lost": "text"}}, ["9007199254740993", "1.5e+300", "2"]),
        ({"types": {"value": "long"}}, [9007199254740993, 2]),
    ],
)
def test_a_type_that_would_lose_a_loaded_value_is_put_to_a_person(home, edit, values):
    home.load("a.csv", column_of("9007199254740993"))
    held = home.send("b.csv", column_of("1.5e+300", "2", start=1), yes=True)
    assert home.asked(held)["value.lost"].suggested is None

    home.approve(held.plan, **edit)

    assert home.column("value") == values


def test_only_the_column_that_would_lose_a_value_becomes_text(home):
    home.load("a.csv", "ref,a,value\nx,1,9007199254740993\n")
    held = home.send("b.csv", "ref,a,value\ny,1.5e+300,1.5e+300\n", yes=True)
    home.approve(held.plan, answers={"value.lost": "text"})

    assert (home.types()["a"], home.types()["value"]) == ("double", "text")


def test_a_finer_value_past_the_trial_still_raises_a_plan(home, monkeypatch):
    monkeypatch.setattr(planner, "WHOLE_TRIAL_BYTES", 0)
    home.load("a.csv", column_of("1.25"))
    filler = "".join(f"{'x' * 1000}{n},1.50\n" for n in range(12_000))

    held = home.send("b.csv", f"ref,value\n{filler}last,1.125\n")

    assert (held.status, len(home.rows())) == ("held", 1)
    home.approve(held.plan)
    assert home.column("value")[-1] == Decimal("1.125")


@pytest.mark.parametrize("bad", ["{n},cup,TBD,2025-04-01\n", "{n},cup, large,1.25,2025-04-01\n"])
def test_many_bad_rows_hold_the_file_and_approval_loads_the_good_ones(home, bad):
    home.load("a.csv", sales(1, 5))

    held = home.send("b.csv", sales(6, 18) + bad.format(n=90) + bad.format(n=91), yes=True)

    assert (held.status, home.plan(held.plan).preview.quarantined) == ("held", 2)
    [receipt] = home.approve(held.plan)
    assert (receipt.rows.loaded, receipt.rows.quarantined, home.types()["price"]) == (18, 2, "decimal(18,2)")


def test_a_file_that_contradicts_the_stored_date_order_is_not_read_by_it(home):
    home.load("a.csv", column_of("27/06/2025"))

    held = home.send("b.csv", column_of("06/28/2025", "03/04/2025", start=1), yes=True)

    assert held.status == "held"
    home.approve(held.plan, answers={"value": "mdy"})
    assert home.column("value")[1:] == [date(2025, 6, 28), date(2025, 3, 4)]
    assert home.send("c.csv", column_of("05/06/2025", start=3), yes=True).status == "held"


@pytest.mark.parametrize("partner", ["acme", "beta"])
def test_another_currency_is_never_dropped_to_bare_numbers(home, partner):
    home.load("a.csv", column_of("$5.00"))

    held = home.send("b.csv", column_of("€6.00", start=1), partner=partner, yes=True)

    assert held.status == "held"
    home.approve(held.plan, answers={"value.unit": "text"})
    assert home.column("value") == ["$5.00", "€6.00"]


def test_an_encoding_is_asked_once_for_a_partner(home):
    held = home.send("a.csv", column_of("Crème brûlée").encode("cp1252"), yes=True)
    assert "Crème" in home.plan(held.plan).questions[0].text

    home.approve(held.plan, answers={"encoding": "cp1252"})
    home.load("b.csv", column_of("Café – €5", start=1).encode("cp1252"))
    home.load("c.csv", column_of("Łódź", start=2))

    assert home.column("value") == ["Crème brûlée", "Café – €5", "Łódź"]


@pytest.fixture
def with_a_bad_price(home):
    home.load("a.csv", sales(1, 5))
    home.load("b.csv", sales(6, 2) + "8,cup,TBD,2025-04-01\n")
    return home


def test_replay_loads_rows_once_the_format_is_mended(with_a_bad_price):
    home, before = with_a_bad_price, with_a_bad_price.rows()
    assert [gained for _, gained in replay_runner.replay(home.pipeline, TABLE).gains] == [0]
    home.configure(formats={"theirs": {"null_words": ["TBD"]}}, partners={"acme": {"format": "theirs"}})

    [(receipt, gained)] = replay_runner.replay(home.pipeline, TABLE).gains

    assert (gained, receipt.rows.quarantined, home.quarantined()) == (1, 0, [])
    assert (home.rows()[:-1], home.rows()[-1]["price"]) == (before, None)


def test_a_fix_outlives_a_rebuild(with_a_bad_price):
    replay_runner.replay(with_a_bad_price.pipeline, TABLE, [Fix(source="Price", old="TBD", new="9.50")])
    with_a_bad_price.load("c.csv", sales(9, 1).replace(".25", ".125"))

    assert with_a_bad_price.column("price")[-2:] == [Decimal("9.5"), Decimal("9.125")]


def test_replay_never_changes_a_loaded_row(with_a_bad_price):
    with pytest.raises(PipelineError, match="already loaded"):
        replay_runner.replay(with_a_bad_price.pipeline, TABLE, [Fix(source="price", old="6.25", new="1")])


def test_words_for_empty_never_turn_a_column_to_text_unattended(home):
    home.load("a.csv", column_of(4, 5))

    held = home.send("b.csv", column_of("?", "?", 7, start=2), yes=True)

    assert (held.status, home.types()["value"]) == ("held", "long")
    home.configure(formats={"theirs": {"null_words": ["?"]}}, partners={"acme": {"format": "theirs"}})
    assert home.ingest(home.drop / "b.csv")[0].status == "loaded"
    assert home.column("value") == [4, 5, None, None, 7]
