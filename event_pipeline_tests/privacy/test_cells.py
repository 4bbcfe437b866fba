import pytest

from event_pipeline.privacy.cells import CellScreen, looks_like_data, shape
from event_pipeline.privacy.messages import own_words
from event_pipeline.privacy.words import is_personal


def sent(header, values, repeats=4):
    screen = CellScreen([header], values * repeats)
    return [screen.shown(value) for value in values]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Orla Quennell", "Aaaa Aaaaaaaa"),
        ("12 Mill Rd", "99 Aaaa Aa"),
        ("Пётр Ильич", "Aaaa Aaaaa"),
        ("王伟 ٣٤", "xx 99"),
        ("Zoe\u0308", "Aaa"),
        ("ann@a.io", "aaa@a.aa"),
        ("£12.50!🙂", "£99.99**"),
    ],
)
def test_a_shape_keeps_case_length_and_separators(text, expected):
    assert shape(text) == expected


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("amt", ["12.50", "-3", "1,234.00", "£9.99", "15%"]),
        ("when", ["2025-03-13", "13/03/2025 20:00", "2025-03-13T20:00:00Z", "3 Mar 2025", "19:00-21:00"]),
        ("zz", ["paid", "Refunded", "ON HOLD"]),
        ("zz", ["GBP"]),
        ("Item", ["lamp", "desk"]),
        ("Статус", ["оплачен", "отменён"]),
    ],
)
def test_plain_numbers_dates_and_labels_go_as_they_are(header, values):
    assert sent(header, values) == values


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("DOB", ["1984-03-13", "1990-01-02"]),
        ("annual_salary", ["52000", "61000.50"]),
        ("marital status", ["single", "married"]),
        ("zz", ["07700900123", "4111111111111111", "31926819"]),
        ("zz", ["swordfish"]),
        ("zz", ["hunter2", "123456", "letmein"]),
        ("zz", ["Orla", "tobias", "MEI"]),
        ("handled by", ["Orla Quennell", "Mei Zabrowski"]),
        ("product manager", ["Orla Quennell", "Mei Zabrowski"]),
        ("item", ["Orla Quennell", "mei zabrowski"]),
        ("zz", ["王伟", "محمد", "Пётр"]),
        ("status", ["left at the door as she is ill"]),
        ("zz", ["Marian 12", "Janet 3"]),
    ],
)
def test_all_else_goes_as_its_shape(header, values):
    assert sent(header, values) == list(map(shape, values))


def test_a_value_that_comes_once_or_among_many_is_no_label():
    assert CellScreen(["status"], ["Lost", "Lost", "Quennell"]).shown("Quennell") == "Aaaaaaaa"
    many = [letter * 3 for letter in "bcdefghijklmnop"]
    assert set(sent("type", many)) == {"aaa"}


def test_each_nested_value_is_judged_under_its_own_keys():
    cell = {"qty": "2", "item": [{"who": "Orla", "born": "1984-03-13"}], "pay": {"net": "900"}, "ann@a.io": "5"}
    assert sent("zz", [cell]) == [
        {"qty": "2", "item": [{"who": "Aaaa", "born": "9999-99-99"}], "pay": {"net": "999"}, "aaa@a.aa": "9"}
    ]


@pytest.mark.parametrize(
    "header",
    [
        *("dateOfBirth", "BIRTHDATE", "D.O.B.", "Geburtsdatum", "Fecha de nacimiento", "Téléphone", "Contraseña"),
        *("Дата рождения", "生年月日", "月薪", "비밀번호", "تاريخ الميلاد", "जन्म तिथि", "card_no", "cardPIN", "Hasło"),
    ],
)
def test_personal_headers(header):
    assert is_personal(header)


@pytest.mark.parametrize("header", ["price", "sold_on", "quantity", "shipping", "page", "Betrag", "金额", "sale_id"])
def test_other_headers(header):
    assert not is_personal(header)


def test_headers_that_look_like_data():
    data = ["ann@example.com", "ann@example_com", "+44 7700 900123", "https://a.example/u/ann", "10.0.0.7"]
    data += ["GB29NWBK60161331926819", "a1b2c3d4e5f6a7b8"]
    assert all(map(looks_like_data, data))
    assert not any(map(looks_like_data, ["2025-03-13", "Sales 2023-2024", "Q1 2025", "weight [kg]", "address_line_2"]))


def test_a_message_keeps_only_our_words_and_the_names_given():
    said = "a.sql, line 3: Could not convert 'Orla Quennell', 4111 1111\nThe task sums changed nothing."
    kept = own_words(said, ["a.sql", "sums"])
    assert kept.startswith("a.sql, line 3: ") and kept.endswith("The task sums changed nothing.")
    assert not [cell for cell in ("Orla", "Quennell", "1111") if cell in kept]


def test_a_name_is_not_kept_inside_a_longer_word():
    assert own_words("Quennell", ["Que", "ell"]) == "…"
