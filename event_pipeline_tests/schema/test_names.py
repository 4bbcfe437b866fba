import pytest
from hypothesis import given
from hypothesis import strategies as st

from event_pipeline.errors import PipelineError
from event_pipeline.schema.names import check_column_name, check_table_name, column_name, header_key, quarantine_table


@pytest.mark.parametrize(
    "spellings",
    [
        ["Start Time", "start_time", "START-TIME", "startTime", "\ufeffＳtart\u00a0time ", "start–time"],
        ["Straße", "STRASSE"],
        ["line-1", "line 1", "line_1", "line - 1"],
        ["change -1", "change_-1", "Change −1"],
    ],
)
def test_spellings_of_one_header_share_a_key(spellings):
    assert len(set(map(header_key, spellings))) == 1


@pytest.mark.parametrize("pair", [("X>2.5", "X<2.5"), ("change -1", "change 1"), ("a+1", "a1"), ("share %", "share #")])
def test_symbols_keep_headers_and_names_apart(pair):
    assert len(set(map(header_key, pair))) == len(set(map(column_name, pair))) == 2


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("vip_price", "vip_price"),
        ("userIDs", "user_ids"),
        ("HTTPCode", "http_code"),
        ("B365H", "b365h"),
        ("X>=2.5", "x_gte_2_5"),
        ("Owner's share (%)", "owners_share_pct"),
        ("Цена", "tsena"),
        ("2020", "col_2020"),
        ("_file_id", "file_id"),
        ("???", "col"),
    ],
)
def test_column_names(header, name):
    assert column_name(header) == name


@given(st.text(max_size=200))
def test_any_header_has_a_key_and_free_legal_names(header):
    assert header_key(header) or not header.strip()
    taken = []
    for _ in range(12):
        name = column_name(header, taken)
        assert name not in taken
        assert check_column_name(name) == column_name(name) == name
        taken.append(name)


@pytest.mark.parametrize("header", ["-", "__", "\u200b"])
def test_a_header_of_separators_has_a_key(header):
    assert header_key(header)


@pytest.mark.parametrize("name", ["", "_line", "1st", "a b", "größe", "a" * 64])
def test_illegal_column_names_are_refused(name):
    with pytest.raises(PipelineError, match="letters"):
        check_column_name(name)


@pytest.mark.parametrize("name", ["items", "a.b.c", "a.", "../a.b", "a.b-c", "a_Quarantine.b", "temp.b"])
def test_illegal_table_names_are_refused(name):
    with pytest.raises(PipelineError, match="cannot name a table"):
        check_table_name(name)


def test_table_names():
    assert quarantine_table(check_table_name(" Shop.Items ")) == "shop_quarantine.items"
