import csv
import io
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from event_pipeline_tests.homes import TABLE, sales

FAILS_LATE = "SELECT CASE WHEN range < 900000 THEN range ELSE error('too late') END AS n FROM range(1000000)"


def test_a_table_says_when_there_is_more(cli, home):
    home.load("a.csv", sales(1, 60))
    lines = cli("query", "SELECT sale_id, price FROM sales ORDER BY 1 DESC").stdout.splitlines()
    assert lines[:2] == ["sale_id  price", "     60  10.25"]
    assert lines[-1].startswith("The first 50 rows")
    assert len(cli.json("query", f"FROM {TABLE}")) == 60


def test_a_wide_result_fits_the_screen(cli, home):
    home.load("a.csv", sales(1, 2))
    shown = cli("query", f"SELECT * EXCLUDE (_source_file) FROM {TABLE}").stdout
    assert max(map(len, shown.splitlines())) <= 80 and shown.count("_row_key") == 2


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("12345678901234567890.1234567890", "12345678901234567890.1234567890"),
        ("0.0000000100", "0.0000000100"),
        ("sum(9223372036854775807)", 9223372036854775807),
        ("TIMESTAMP '2025-03-04 05:06:07.000001'", "2025-03-04T05:06:07.000001"),
        ("TIMESTAMPTZ '2025-03-04 05:06:07+02'", "2025-03-04T03:06:07+00:00"),
        ("INTERVAL 1 MONTH", "1 month"),
        ("'nan'::DOUBLE", "nan"),
        ("{'prices': [1.50, NULL], 'on': DATE '2025-03-04'}", {"prices": ["1.50", None], "on": "2025-03-04"}),
    ],
)
def test_json_is_exact(cli, expression, value):
    assert cli.json("query", f"SELECT {expression} AS v") == [{"v": value}]


def test_a_repeated_name_loses_no_value(cli):
    assert cli.json("query", "SELECT 1 AS a, 2 AS a, 3 AS a_1") == [{"a": 1, "a_2": 2, "a_1": 3}]


def test_csv_holds_no_formula_and_keeps_negative_numbers(cli):
    formulas, plain = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx"], ["-5", "-1,234.50", "+3", "a=b", 'x"\ny']
    texts = ", ".join(f"'{text}'" for text in formulas + plain)
    shown = cli("query", f'SELECT unnest([{texts}]) AS "=name", -1.50 AS n', "--format", "csv").stdout
    header, *rows = csv.reader(io.StringIO(shown))
    assert header == ["'=name", "n"]
    assert rows == [[text, "-1.50"] for text in [f"'{formula}" for formula in formulas] + plain]


def test_parquet_keeps_types(cli, home, tmp_path):
    home.load("a.csv", sales(1, 3))
    sql = f"SELECT price, sum(sale_id) OVER () AS total FROM {TABLE} ORDER BY 1"
    assert cli.json("query", sql, "-o", "out.parquet") == {"file": "out.parquet", "rows": 3}
    assert pq.read_table(tmp_path / "out.parquet").to_pylist()[0] == {"price": Decimal("1.25"), "total": 6}


def test_a_late_failure_leaves_no_half_result(cli, tmp_path):
    assert "too late" in cli.json("query", FAILS_LATE, code=1)["error"]
    (earlier := tmp_path / "out.csv").write_text("kept")
    cli("query", FAILS_LATE, "-o", earlier, code=1)
    assert earlier.read_text() == "kept" and not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELEC 1", "syntax error"),
        ("FROM nowhere", f"The tables are: {TABLE}"),
        (f"SELECT prize FROM {TABLE}", "price"),
        (f"DELETE FROM {TABLE}", "cannot change a table"),
        ("", "must end in a query"),
    ],
)
def test_a_mistake_is_a_short_message(cli, home, sql, cause):
    home.load("a.csv", sales(1, 3))
    message = cli("query", sql, code=1).stderr
    assert cause in message and len(message.splitlines()) <= 2
