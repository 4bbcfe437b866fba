import pytest

from event_pipeline.llm.masking import mask, mask_all


@pytest.mark.parametrize(
    "address",
    ["ann.o'neil+x@mail.example.co.uk", "zoë@exämple.de", "ann＠example.com", "ann%40example.com", "an\u200bn@a.io"],
)
def test_addresses(address):
    assert mask(f"Write to <{address}>.") == "Write to <[email]>."


@pytest.mark.parametrize(
    "number",
    [
        *("+1 (415) 555-2671", "415.555.2671", "555-2671", "4155552671", "4155552671.0", "06.12.34.56.78"),
        *("+44\u00a020\u00a07946\u00a00958", "030/123456", "415–555–2671", "+1.4155552671", "０３-１２３４-５６７８"),
        *("4111 1111 1111 1111", "4111-1111-1111-1111", "378282246310005", "2025-03-13 4155552671"),
    ],
)
def test_phone_and_card_numbers(number):
    assert mask(f"tel:{number}, evenings") == f"tel:[{sum(map(str.isdigit, number))} digits], evenings"


@pytest.mark.parametrize(
    "text", ["2025-03-13", "13/03/2025 20:00", "2025-03-13T20:00:00.123456", "129999.50", "51.507351", "19:00-21:00"]
)
def test_dates_times_and_amounts_stay(text):
    assert mask(text) == text


def test_nested_values_and_keys():
    assert mask_all({"a@b.io": [{"n": "415 555 2671"}, None]}) == {"[email]": [{"n": "[10 digits]"}, None]}


@pytest.mark.parametrize("piece", ["a", "a.", "1    ", "@@"])
def test_a_huge_cell_is_read_through(piece):
    assert mask(piece * 200_000 + ", a@b.io").endswith(", [email]")
