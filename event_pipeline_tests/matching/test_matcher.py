import pytest

from event_pipeline.matching.columns import SourceColumn, TargetColumn
from event_pipeline.matching.matcher import Matcher
from event_pipeline.schema.sketch import Sketch, blend
from event_pipeline_tests.matching.tables import (
    BANDS,
    LINEUP,
    PEOPLE,
    REWORDED,
    STAGES,
    ids,
    money,
    outcome,
    sketch,
    sources,
    targets,
    times,
    words,
)

PRICE = money(50)


def decide(matcher, header, values, column):
    [answer] = matcher.match([SourceColumn(header, values)], [column]).columns
    return answer


def test_descriptions_make_other_words_sure(matcher, events):
    match = matcher.match(sources(REWORDED), targets(LINEUP, events))
    assert outcome(match) == {header: ("map", name) for header, name in zip(REWORDED, LINEUP, strict=True)}
    assert (match.related, match.share, match.coverage, match.notes) == (True, 1, 1, ())
    assert 'also calls it "show id"' in match.columns[0].evidence[0]


def test_the_lexicon_knows_other_words_without_a_description(matcher):
    match = matcher.match(sources(REWORDED), targets(LINEUP))
    assert [column.target for column in match.columns] == list(LINEUP)
    assert outcome(match)["performer"] == ("map", "artist_name")
    assert "both are names for" in match.columns[1].evidence[0]


@pytest.mark.parametrize(
    "headers",
    [
        ("Event No", "Band", "Hall", "Starts At", "Price"),
        ("Gig ID", "Act", "Stage Name", "Start", "Admission"),
        ("ShowRef", "Artist", "Venue", "Show Time", "Ticket Cost"),
    ],
)
def test_plain_respellings_of_a_table_with_an_intent_are_sure(embedding_matcher, events, headers):
    file = sources(dict(zip(headers, REWORDED.values(), strict=True)))
    match = embedding_matcher.match(file, targets(LINEUP, events), purpose=events.subject)
    assert outcome(match) == {header: ("map", name) for header, name in zip(headers, LINEUP, strict=True)}


@pytest.mark.parametrize(
    ("header", "name", "values"),
    [
        ("Amt Total", "total_amount", PRICE),
        ("Prix", "price", PRICE),
        ("價格", "price", PRICE),
        ("begintime", "start_time", times(1)),
        ("D.O.B", "birth_date", times(1)),
        ("CustNo", "customer_id", ids(1)),
    ],
)
def test_abbreviations_order_and_languages_are_sure(matcher, header, name, values):
    assert decide(matcher, header, values, TargetColumn(name, values)).decision == "map"


NEVER_SURE = [
    ("start_time", "end_time", times(1)),
    ("date_time", "end_time", times(1)),
    ("created_at", "updated_at", times(1)),
    ("net_amount", "gross_amount", PRICE),
    ("vip_price", "ticket_price", PRICE),
    ("balcony_price", "price", PRICE),
    ("tax", "tip", PRICE),
    ("count", "country", PRICE),
    ("odds>2.5", "odds<2.5", PRICE),
    ("B365H", "B365CH", PRICE),
    ("GBH", "GBAHH", PRICE),
    ("sales_2023", "sales_2024", PRICE),
    ("lag_1", "lag_-1", PRICE),
    ("usd_eur", "eur_usd", PRICE),
    ("litres_per_mile", "miles_per_litre", PRICE),
    ("weight_kg", "weight_lb", PRICE),
    ("margin %", "margin", PRICE),
    ("employer_id", "employee_id", ids(1)),
    ("home_team", "away_team", BANDS),
    ("team_a", "team", BANDS),
    ("first_name", "name", BANDS),
    ("support_artist", "artist", BANDS),
    ("director", "producer", BANDS),
    ("nickname", "name", BANDS),
    ("total_price", "price", PRICE),
    ("drive", "driver", PRICE),
    ("price_per_kg", "price", PRICE),
]


@pytest.mark.parametrize(("one", "other", "values"), NEVER_SURE)
def test_different_meanings_are_never_sure_even_with_equal_values(matcher, one, other, values):
    assert decide(matcher, one, values, TargetColumn(other, values)).decision != "map"
    assert decide(matcher, other, values, TargetColumn(one, values)).decision != "map"


ORDER_LINES = {
    "order_id": ids(1),
    "order_date": times(1),
    "product_name": BANDS,
    "quantity": sketch("long", [1, 2] * 6),
}


@pytest.mark.parametrize(
    ("table", "header", "name", "values"),
    [
        *(
            (LINEUP, f"{word}_price", "ticket_price", PRICE)
            for word in ("vip", "balcony", "member", "child", "parking")
        ),
        (LINEUP, "vipprice", "ticket_price", PRICE),
        (LINEUP, "booking_fee", "ticket_price", PRICE),
        (LINEUP, "backup_artist", "artist_name", BANDS),
        (LINEUP, "promoter", "artist_name", BANDS),
        (LINEUP, "doors_time", "start_time", times(5)),
        (LINEUP, "venue_id", "event_id", ids(1)),
        (ORDER_LINES, "unit_cost", "unit_price", PRICE),
        (ORDER_LINES, "Next Order", "order_date", times(1)),
        (ORDER_LINES, "ship_date", "order_date", times(1)),
        (ORDER_LINES, "customer_id", "order_id", ids(1)),
    ],
)
def test_a_look_alike_in_the_one_free_place_is_never_sure(matcher, table, header, name, values):
    file = {header if each == name else each: held for each, held in (table | {name: values}).items()}
    assert outcome(matcher.match(sources(file), targets(table | {name: values})))[header][0] != "map"


@pytest.mark.parametrize(
    "description",
    ["The price of a VIP ticket.", "The price.", "What VIPs pay, not the VIP or ticket price.", "A price or cost."],
)
@pytest.mark.parametrize("header", ["ticket_price", "price", "cost"])
def test_a_word_in_the_description_does_not_excuse_a_narrower_column(matcher, header, description):
    assert decide(matcher, header, PRICE, TargetColumn("vip_price", PRICE, description)).decision != "map"


def test_the_word_for_what_rows_are_does_not_narrow(matcher):
    table = targets({"loan_id": ids(1), "loan_amount": PRICE, "loan_date": times(1)})
    match = matcher.match(sources({"loan_id": ids(40), "amount": PRICE, "due_date": times(1)}), table)
    assert outcome(match)["amount"] == ("map", "loan_amount")
    assert outcome(match)["due_date"][0] != "map"


@pytest.mark.parametrize("header", ["Ticket Price", "TICKET-PRICE", "ticket/price", "entry"])
@pytest.mark.parametrize("values", [PRICE, sketch("long", [9000]), Sketch()])
@pytest.mark.parametrize("held", [PRICE, Sketch()])
def test_a_name_or_alias_is_sure_and_loads_no_model(tmp_path, header, values, held):
    column = TargetColumn("ticket_price", held, aliases=("Entry",))
    match = Matcher(str(tmp_path / "absent")).match([SourceColumn(header, values)], [column])
    assert (outcome(match), match.notes) == ({header: ("map", "ticket_price")}, ())


@pytest.mark.parametrize("values", [BANDS, money(5000), times(1)])
def test_the_same_header_with_clearly_different_values_asks(matcher, values):
    match = matcher.match(sources({"price": values}), targets({"price": PRICE}))
    assert outcome(match) == {"price": ("ask", "price")}
    assert match.related
    assert "but the column" in match.columns[0].evidence[1]


def test_growing_ids_are_not_a_difference(matcher):
    assert decide(matcher, "order_id", ids(9_000_000), TargetColumn("order_id", ids(1))).decision == "map"


def test_coordinates_of_another_place_are_no_difference_but_metres_are(matcher):
    north, south = (sketch("double", [start + n / 7 for n in range(12)]) for start in (53.1, -33.9))
    metres = sketch("double", [5_412_000.5 + 900 * n for n in range(12)])
    assert decide(matcher, "Latitude", south, TargetColumn("latitude", north)).decision == "map"
    assert decide(matcher, "Latitude", metres, TargetColumn("latitude", north)).decision == "ask"


def test_it_is_enough_to_be_like_one_partners_values(matcher):
    small, large = money(5), money(50_000)
    column = TargetColumn("price", blend([small, small, small, large]), deliveries=(small, large))
    assert decide(matcher, "price", money(51_000), column).decision == "map"


def test_a_header_with_no_values_is_sure_only_by_a_name(matcher):
    assert decide(matcher, "prix", Sketch(), TargetColumn("price", PRICE)).decision != "map"


def test_an_alias_of_two_columns_asks(matcher):
    table = [TargetColumn(name, PRICE, aliases=("amount",)) for name in ("net", "gross")]
    assert matcher.match(sources({"amount": PRICE}), table).columns[0].decision == "ask"


def test_a_name_is_served_before_an_alias(matcher):
    match = matcher.match(sources({"fee": PRICE, "price": PRICE}), [TargetColumn("price", PRICE, aliases=("fee",))])
    assert outcome(match) == {"fee": ("new", None), "price": ("map", "price")}


def test_a_settled_header_keeps_its_column(matcher):
    match = matcher.match(sources({"price": PRICE, "x": BANDS}), targets({"price": PRICE}), settled={"x": "price"})
    assert outcome(match) == {"price": ("new", None), "x": ("map", "price")}
    assert match.related


def test_refused_and_barred_columns_are_not_suggested(matcher):
    assert decide(matcher, "Price", PRICE, TargetColumn("price", PRICE, refused=("PRICE",))).target is None
    assert decide(matcher, "Prix", PRICE, TargetColumn("price", PRICE, is_not=("prix",))).target is None
    barred = SourceColumn("list_price", PRICE, barred=frozenset({"price"}))
    assert outcome(matcher.match([barred], targets({"price": PRICE}))) == {"list_price": ("new", None)}


@pytest.mark.parametrize(("header", "decision"), [("ticket_price", "map"), ("Ticket Cost", "ask")])
def test_stray_values_never_move_a_header(matcher, header, decision):
    strays = sketch("text", [*PRICE.values[:9], "TBC", "free", "sold out"])
    file = [*sources({"artist_name": BANDS}), SourceColumn(header, strays, misfits={"ticket_price": 0.25})]
    match = matcher.match(file, targets({"artist_name": BANDS, "ticket_price": PRICE, "notes": STAGES}))
    assert outcome(match)[header] == (decision, "ticket_price")
    assert "Some of these values do not fit the column." in match.columns[1].evidence


def test_a_name_gives_way_to_a_header_that_is_clearly_meant(matcher):
    table = targets({"supplier_name": BANDS, "supplier_id": ids(5000), "amount": PRICE})
    file = sources({"Supplier Name": ids(5100), "Supplier Name(T)": BANDS, "Amount": PRICE})
    assert outcome(matcher.match(file, table))["Supplier Name(T)"] == ("ask", "supplier_name")


@pytest.mark.parametrize("kept", ["aliases", "also_called"])
def test_another_name_is_sure_however_odd_and_whatever_else_the_file_has(matcher, kept):
    column = TargetColumn("price", PRICE, **{kept: ("ZZ 9",)})
    assert outcome(matcher.match(sources({"zz_9": PRICE, "remark": BANDS}), [column]))["zz_9"] == ("map", "price")


def test_columns_that_only_look_alike_do_not_make_a_file_related(matcher, events):
    assert not matcher.match(sources(PEOPLE), targets(LINEUP, events), belongs_share=0.4).related


@pytest.mark.parametrize("header", ["", "_", "?", "😀", "x" * 5000, "of the", "-1"])
def test_odd_headers_and_empty_sides_get_an_answer(matcher, header):
    assert matcher.match(sources({header: BANDS}), targets(LINEUP)).columns[0].decision != "map"
    assert outcome(matcher.match(sources({header: BANDS}), [])) == {header: ("new", None)}
    assert not matcher.match([], targets(LINEUP)).related


def test_fields_are_named_only_when_sure(events):
    matcher = Matcher(None)
    named = matcher.name_fields(sources(REWORDED), events, taken={"stage"})
    assert [field.name for field in named.values()] == ["event_id", "artist_name", "start_time", "ticket_price"]
    doubtful = {"vip_price": PRICE, "ticket_cost": BANDS, "performer": BANDS, "band": BANDS}
    assert matcher.name_fields(sources(doubtful), events) == {}


def test_the_intent_is_chosen_by_subject(matcher, intents):
    orders = {
        "Purchase No": ids(5000),
        "Sale Date": sketch("date", [f"2031-03-{day:02}" for day in range(1, 13)]),
        "Client ID": ids(70),
        "Item": words("Desk lamp, Kettle, Door mat, Kettle, Toaster, Wall clock"),
        "Qty": sketch("long", [1, 2, 1, 1, 4, 2]),
        "Item Price": money(9),
    }
    shipped = list(intents.values())
    assert matcher.choose_intent(sources(REWORDED), shipped).table == "events.music_events"
    assert matcher.choose_intent(sources(PEOPLE), shipped) is None
    chosen = matcher.choose_intent(sources(orders), shipped)
    assert chosen.table == "sales.orders"
    names = [field.name for field in matcher.name_fields(sources(orders), chosen).values()]
    assert names == ["order_id", "order_date", "customer_id", "product_name", "quantity", "unit_price"]


def test_a_date_does_not_surely_mean_a_timestamp_of_another_name(matcher):
    days = sketch("date", [f"2031-01-{day:02}" for day in range(1, 13)])
    assert decide(matcher, "start_date", days, TargetColumn("start_time", times(1))).decision == "ask"


def test_initials_are_suggested_but_prove_nothing(matcher):
    assert decide(matcher, "HT", BANDS, TargetColumn("home_team", BANDS)).target == "home_team"
    assert decide(matcher, "HS", PRICE, TargetColumn("home_score", PRICE)).decision != "map"


def test_counts_may_grow_but_a_wide_range_in_another_unit_asks(matcher):
    wide = [1, 2, 3, 5, 8, 10, 14, 20, 30, 45, 90, 400]
    column = TargetColumn("sold", sketch("long", wide))
    assert decide(matcher, "sold", sketch("long", [n * 100 for n in wide]), column).decision == "ask"
    assert decide(matcher, "sold", sketch("long", [n * 4 + 150 for n in wide]), column).decision == "map"


@pytest.mark.parametrize(
    ("header", "name"),
    [("diam", "diameter"), ("fees", "fee"), ("avg_elev", "average_elevation"), ("weight (kg)", "weight")],
)
def test_truncations_and_units_are_sure_only_if_the_values_agree(embedding_matcher, header, name):
    assert decide(embedding_matcher, header, money(52), TargetColumn(name, PRICE)).decision == "map"
    assert decide(embedding_matcher, header, money(5000), TargetColumn(name, PRICE)).decision != "map"


def test_a_unit_on_one_side_is_not_sure_where_it_may_be_another(matcher):
    assert decide(matcher, "weight_lb", money(110), TargetColumn("weight", PRICE)).decision != "map"


def test_a_namespace_adds_nothing_to_a_name(matcher):
    assert decide(matcher, "geo_pos#lat", PRICE, TargetColumn("latitude", PRICE)).decision == "map"


def test_the_word_for_the_rows_fills_their_name(embedding_matcher):
    rivers = words("Danube, Rhine, Loire, Thames, Tagus, Volga, Elbe, Seine")
    more = words("Rhone, Vistula, Ebro, Severn, Oder, Douro, Tiber, Meuse")
    match = embedding_matcher.match(
        sources({"river": more, "length": PRICE}), targets({"name": rivers, "length": PRICE})
    )
    assert outcome(match)["river"] == ("map", "name")


def test_codes_among_look_alike_columns_are_never_sure_nor_very_likely(matcher):
    table = targets({f"{maker}{kind}": money(50 + n) for n, maker in enumerate(("GB", "LB", "WH")) for kind in "HDA"})
    match = matcher.match(sources({f"PSC{kind}": PRICE for kind in "HDA"}), table)
    assert max(column.confidence for column in match.columns) < 0.7


def test_a_narrowing_word_lowers_the_confidence(matcher):
    narrowed = decide(matcher, "vip_price", PRICE, TargetColumn("ticket_price", PRICE))
    assert (
        narrowed.confidence < 0.9 < decide(matcher, "ticket_prc", PRICE, TargetColumn("ticket_price", PRICE)).confidence
    )


@pytest.mark.parametrize(
    ("header", "column", "why"),
    [
        ("Gallons", TargetColumn("litres", PRICE), 'says "gallon", but the column is in "litre"'),
        ("Odometer (miles)", TargetColumn("odometer", PRICE, unit="kilometres"), 'is in "kilometre"'),
        ("Qty Gallons", TargetColumn("quantity", PRICE, aliases=("Litres",)), 'is in "litre"'),
        ("Price EUR", TargetColumn("price", PRICE, "The price in US dollars."), 'is in "dollar"'),
        ("Fuel Qty", TargetColumn("quantity", PRICE, is_not=("fuel",)), 'the column is not "fuel"'),
    ],
)
def test_a_header_that_goes_against_a_unit_or_the_intent_asks_and_says_why(matcher, header, column, why):
    table = {"card_number": ids(1), "transaction_date": times(1), "station": STAGES}
    found = matcher.match(sources(table | {header: PRICE}), [*targets(table), column]).columns[-1]
    assert (found.decision, found.target) == ("ask", column.name)
    assert why in " ".join(found.evidence)


def test_two_values_in_cents_are_not_sure_under_another_name(matcher):
    assert decide(matcher, "cost", sketch("long", [4400, 2500]), TargetColumn("price", PRICE)).decision == "ask"
    assert decide(matcher, "prix", sketch("decimal", [44.5, 25]), TargetColumn("price", PRICE)).decision == "map"
