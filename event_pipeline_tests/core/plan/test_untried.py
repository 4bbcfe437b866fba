"""Files that are released untried end as they do when each has its trial."""

import random
from collections import Counter

import pytest

from event_pipeline.core.plan import planner, untried
from event_pipeline.core.read.cache import BoundedCache, kept_by
from event_pipeline.ledger import files
from event_pipeline_tests.homes import TABLE, Home, priced

ODDITIES = {
    "scaled": lambda first: priced(first, 100),
    "wider": lambda first: priced(first) + f"{first + 60},1.123456789\n",
    "some bad": lambda first: priced(first) + f"{first + 60},oops\n",
    "many bad": lambda first: priced(first) + "".join(f"{first + 60 + n},1.25,2\n" for n in range(9)),
    "all bad": lambda first: f"sale_id,price\n{first},1.25,2\n",
    "no rows": lambda first: "sale_id,price\n",
    "repeated": lambda first: priced(1000) + "\n",
}


@pytest.fixture
def trials(monkeypatch):
    """How many were made."""
    made, try_out = Counter(), planner.try_out
    monkeypatch.setattr(planner, "try_out", lambda *given, **named: made.update(["all"]) or try_out(*given, **named))
    return made


def ending(home, receipts):
    with home.pipeline.ledger.read() as db:
        assert not any(file.read_spec and file.read_spec.is_untried for file in files.find(db))
    plans = [each.plan if each.status == "held" else None for each in receipts]
    asked = [plan and sorted(question.id for question in home.plan(plan).open_questions) for plan in plans]
    rows = [(row["sale_id"], row["price"], row["_line"]) for row in home.rows()]
    return [(each.status, each.rows) for each in receipts], asked, rows, len(home.quarantined())


@pytest.mark.parametrize(
    ("seed", "table"), [(1, {}), (2, {"mode": "upsert", "key": ["sale_id"]}), (3, {"mode": "by_name"})]
)
def test_the_load_finds_whatever_a_trial_would_have(tmp_path, monkeypatch, seed, table):
    kinds = [priced, *random.Random(seed).sample([priced, priced, *ODDITIES.values()], len(ODDITIES) + 2)]
    endings = []
    for tried_bytes in (2**40, 1):
        monkeypatch.setattr(untried, "TRIED_BYTES", tried_bytes)
        with Home(tmp_path / str(tried_bytes)) as home:
            kept_by(home.pipeline).trials = BoundedCache(0)
            home.configure(tables={TABLE: table | {"check_volume": False}})
            home.load("first.csv", priced(1))
            paths = [home.write(f"{n:02}.csv", kind(1000 * n)) for n, kind in enumerate(kinds, 1)]
            endings.append(ending(home, home.ingest(*paths)))

    assert endings[0] == endings[1]
    assert ["price.scale"] in endings[1][1]


def test_only_the_first_files_of_a_kind_are_tried(home, monkeypatch, trials):
    home.load("first.csv", priced(1))
    kept_by(home.pipeline).trials = BoundedCache(0)
    monkeypatch.setattr(untried, "TRIED_BYTES", 2 * len(priced(1000)))
    paths = [home.write(f"{n}.csv", priced(1000 * n)) for n in range(1, 9)]
    trials.clear()

    home.dry_run(*paths, table=TABLE, partner="acme")
    assert trials.pop("all") == 8
    assert {receipt.status for receipt in home.ingest(*paths)} == {"loaded"}
    assert trials["all"] == 2


def test_files_are_tried_for_as_long_as_their_rows_can_be_kept_for_the_load(home, monkeypatch, trials):
    home.load("first.csv", priced(1))
    monkeypatch.setattr(untried, "TRIED_BYTES", 1)
    trials.clear()

    receipts = home.ingest(*(home.write(f"{n}.csv", priced(1000 * n)) for n in range(1, 9)))

    assert {receipt.status for receipt in receipts} == {"loaded"} and trials["all"] == 8


def test_a_file_that_does_not_fit_has_the_next_ones_tried(home, monkeypatch):
    home.load("first.csv", priced(1))
    kept_by(home.pipeline).trials = BoundedCache(0)
    monkeypatch.setattr(untried, "TRIED_BYTES", 2 * len(priced(1000)))
    paths = [home.write(f"{n}.csv", priced(1000 * n, 1 if n % 2 else 100)) for n in range(1, 7)]

    receipts = home.ingest(*paths)

    assert [receipt.status for receipt in receipts] == ["loaded", "held"] * 3
    with home.pipeline.ledger.read() as db:
        assert not any(file.replan for file in files.find(db))
