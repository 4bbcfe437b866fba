"""Any table, however it is saved and packed, goes through the whole pipeline and comes back equal."""

import bz2
import csv
import gzip
import io
import random
from datetime import date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from event_pipeline_tests.readers.spreadsheets import ods, other_xlsx, tarred, xls, xlsx, zipped

WORDS = ["Ann", "Zoë", "東京", "NA", "a, b", "x;y", 'say "hi"', "two\nlines", "a|b", "O'Neil", "<b>&", "C:\\new"]
MAKERS = {
    "amount": lambda rng: Decimal(rng.randrange(-(10**9), 10**9)) / 100,
    "count": lambda rng: rng.randrange(-(10**12), 10**12),
    "code": lambda rng: f"0{rng.randrange(10**4):04}",
    "remark": lambda rng: " ".join(rng.sample(WORDS, 2)),
    "day": lambda rng: date(1950, 1, 1) + timedelta(rng.randrange(40_000)),
    "seen_at": lambda rng: datetime(1990, 1, 1) + timedelta(seconds=rng.randrange(2 * 10**9)),
    "paid": lambda rng: rng.random() < 0.5,
}
PACKERS = [
    bytes,
    gzip.compress,
    bz2.compress,
    lambda data: pa.compress(data, "zstd", asbytes=True),
    lambda data: zipped([("may/data", data)]),
    lambda data: tarred([("may/data", data)]),
    lambda data: tarred([("inner", zipped([("data", data)]))], "gz"),
]


def delimited(rows, rng):
    out = io.StringIO()
    delimiter, quoting = rng.choice(",;\t|"), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(out, delimiter=delimiter, quoting=quoting, lineterminator=rng.choice(["\n", "\r\n"])).writerows(rows)
    return out.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))


def workbook(write):
    return lambda rows, _: write({"Data": [[float(c) if isinstance(c, Decimal) else c for c in row] for row in rows]})


WRITERS = [delimited, workbook(xlsx), delimited, workbook(xls), workbook(ods), workbook(other_xlsx)]


def table(rng, count):
    names = ["number", *rng.sample(list(MAKERS), rng.randint(2, len(MAKERS)))]
    rows = [[n + 1, *(None if n and rng.random() < 0.1 else MAKERS[k](rng) for k in names[1:])] for n in range(count)]
    return names, rows


def saved(rows, seed, rng):
    return PACKERS[seed % len(PACKERS)](WRITERS[seed % len(WRITERS)](rows, rng))


@pytest.mark.parametrize("seed", range(21))
def test_any_table_loads_back_equal(home, seed):
    rng = random.Random(seed)
    names, rows = table(rng, rng.randint(1, 40))
    home.load("sent", saved([names, *rows], seed, rng))
    assert [[row[name] for name in names] for row in home.rows()] == rows
    assert not home.quarantined()


@pytest.mark.parametrize("seed", range(21, 30))
def test_rows_read_are_rows_loaded_plus_rows_quarantined(home, seed):
    rng = random.Random(seed)
    names, rows = table(rng, 65)
    home.load("first", delimited([names, *rows[:5]], rng))
    sent = rows[5:]
    for fault in (["unknown", *rows[0][1:]], names):
        sent.insert(rng.randrange(1, len(sent)), fault)
    receipt = home.load("second", saved([names, *sent], seed, rng))
    assert (receipt.rows.read, receipt.rows.loaded, receipt.rows.quarantined) == (62, 60, 2)
    assert [[row[name] for name in names] for row in home.rows()] == rows
    assert len(home.quarantined()) == 2
