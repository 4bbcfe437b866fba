"""What reviews teach the matcher, through the whole pipeline."""

from decimal import Decimal


def feed(first, *money_headers):
    lines = (f"{n},item {n % 7}" + f",{n % 20 + 10}.25" * len(money_headers) for n in range(first, first + 20))
    return "\n".join([",".join(["sale_id", "item", *money_headers]), *lines]) + "\n"


def suggestion(home, receipt, header):
    [column] = [column for column in home.plan(receipt.plan).columns if column.source == header]
    return column.decision, column.target


def test_an_approved_alias_helps_the_next_partner(home):
    home.load("a.csv", feed(0, "price"))
    held = home.send("b.csv", feed(100, "levy"), partner="birch")
    assert held.status == "held"
    home.approve(held.plan, map={"levy": "price"})
    receipt = home.send("c.csv", feed(200, "Levy"), partner="cedar")
    assert (receipt.status, receipt.mapping["Levy"]) == ("loaded", "price")


def test_a_refused_pair_is_not_suggested_again(home):
    home.load("a.csv", feed(0, "price"))
    held = home.send("b.csv", feed(100, "member_price"), partner="birch")
    assert suggestion(home, held, "member_price") == ("ask", "price")
    home.approve(held.plan, new={"member_price": "club_rate"})
    # With club_rate taken by its own name, price is the only column left for the header.
    again = home.send("c.csv", feed(200, "member_price", "club_rate"), partner="cedar")
    assert suggestion(home, again, "member_price") == ("new", "member_price")


def test_one_header_may_mean_two_things_for_two_partners(home):
    home.load("a.csv", feed(0, "net", "gross"))
    home.approve(home.send("b.csv", feed(100, "charged"), partner="birch").plan, map={"charged": "net"})
    held = home.send("c.csv", feed(200, "charged", "tip"), partner="cedar")
    home.approve(held.plan, map={"charged": "gross"}, new=["tip"])

    assert home.send("b2.csv", feed(300, "charged"), partner="birch").status == "loaded"
    assert home.send("c2.csv", feed(400, "charged"), partner="cedar").status == "loaded"
    rows = {row["sale_id"]: (row["net"], row["gross"]) for row in home.rows()}
    assert (rows[300], rows[400]) == ((Decimal("10.25"), None), (None, Decimal("10.25")))
    assert suggestion(home, home.send("d.csv", feed(500, "charged"), partner="dogwood"), "charged")[0] == "ask"


def test_stray_values_under_a_columns_name_are_asked_about_and_split_nothing(home):
    home.load("a.csv", feed(0, "price"))
    strays = feed(100, "price") + "".join(f"{n},item 1,{word}\n" for n, word in enumerate(("tbc", "free", "ask"), 200))
    held = home.send("b.csv", strays, partner="birch", yes=True)
    assert [question.kind for question in home.asked(held).values()] == ["strays"]
    assert suggestion(home, held, "price") == ("map", "price")
