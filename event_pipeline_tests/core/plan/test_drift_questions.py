from decimal import Decimal

import pytest

HEADER = "ref,fee,minutes,plan\n"


def rides(first, fee=lambda n: f"{10 + n % 9}.50", minutes=lambda n: 300 + n % 40, plan=("member", "member", "casual")):
    return HEADER + "".join(f"{n},{fee(n)},{minutes(n)},{plan[n % 3]}\n" for n in range(first, first + 60))


def in_cents(first):
    return rides(first, fee=lambda n: f"{10 + n % 9}50")


DRIFTED = {
    "fee.scale": in_cents(100),
    "fee.empty": rides(100, fee=lambda n: ""),
    "fee.swap": rides(100, fee=lambda n: 300 + n % 40, minutes=lambda n: 10 + n % 9),
    "plan.vocabulary": rides(100, plan=("MEMBER", "MEMBER", "CASUAL")),
}


@pytest.fixture
def history(home):
    home.load("a.csv", rides(1))
    return home


def test_ordinary_files_flow(history):
    assert history.send("b.csv", rides(5000)).status == "loaded"


@pytest.mark.parametrize("asked", DRIFTED)
def test_drift_holds_the_file_and_the_first_option_loads_it_as_written(history, asked):
    held = history.send("b.csv", DRIFTED[asked], yes=True)
    [question] = history.plan(held.plan).questions
    assert (held.status, question.id) == ("held", asked)

    history.approve(held.plan, answers={asked: question.options[0]})

    _, fee, _, plan = DRIFTED[asked].splitlines()[-1].split(",")
    assert (history.column("fee")[-1], history.column("plan")[-1]) == (Decimal(fee) if fee else None, plan)


@pytest.mark.parametrize(
    ("asked", "answer"), [("fee.scale", "scale"), ("fee.swap", "swap"), ("plan.vocabulary", "map")]
)
def test_the_remedy_brings_the_values_back_in_line(history, asked, answer):
    [receipt] = history.approve(history.send("b.csv", DRIFTED[asked]).plan, answers={asked: answer})

    assert receipt.status == "loaded"
    assert (int(max(history.column("fee"))), set(history.column("plan"))) == (18, {"member", "casual"})


def test_a_stored_factor_is_taken_off_when_the_partner_changes_back(history):
    history.approve(history.send("b.csv", in_cents(100)).plan, answers={"fee.scale": "scale"})
    assert history.send("c.csv", in_cents(200)).status == "loaded"

    [receipt] = history.approve(history.send("d.csv", rides(300)).plan, answers={"fee.scale": "scale"})

    assert (receipt.status, min(history.column("fee"))) == ("loaded", Decimal("10.50"))


def test_a_column_that_stays_empty_is_asked_about_once(history):
    history.load("long.csv", HEADER + "".join(rides(n).removeprefix(HEADER) for n in range(1000, 4000, 60)))
    history.approve(history.send("b.csv", DRIFTED["fee.empty"]).plan)

    assert history.send("c.csv", rides(200, fee=lambda n: "")).status == "loaded"
