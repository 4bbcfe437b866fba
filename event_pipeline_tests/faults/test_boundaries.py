import errno
import sqlite3
from contextlib import suppress

import pytest
import sqlalchemy as sa

from event_pipeline.core.intake import arrivals, discovery
from event_pipeline.core.run import run_batch
from event_pipeline.errors import PipelineError
from event_pipeline.ledger import commits
from event_pipeline_tests.faults import scenarios
from event_pipeline_tests.faults.boundaries import at_boundary
from event_pipeline_tests.faults.processes import KILLED, die, exit_code, start
from event_pipeline_tests.faults.scenarios import SCENARIOS, checkpoint, outcome
from event_pipeline_tests.homes import TABLE, sales


def rehearse(home, scenario):
    run = scenario(home)
    before, rewind = home.rows(), checkpoint(home)
    rewind()
    with at_boundary() as met:
        run()
    assert home.rows() != before
    assert met.count("file") >= 4 and met.count("database") >= 4
    return run, rewind, len(met), outcome(home), (keys(before), keys(home.rows()))


def keys(rows):
    return [(row["_file_id"], row["_line"], row["price"]) for row in rows]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_kill_at_any_boundary_changes_nothing_in_the_end(home, scenario):
    run, rewind, count, expected, whole = rehearse(home, scenario)

    for number in range(count):
        rewind()

        def doomed(number=number):
            with at_boundary(number, die):
                run()

        assert exit_code(start(home, doomed)) == KILLED, number
        assert keys(home.rows()) in whole, number
        run()
        assert outcome(home) == expected, number


def full_disk(kind):
    if kind == "database":
        raise sqlite3.OperationalError("database or disk is full")
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("scenario", [scenarios.load, scenarios.remap])
def test_a_full_disk_at_any_boundary_changes_nothing_in_the_end(home, scenario):
    run, rewind, count, expected, whole = rehearse(home, scenario)

    for number in range(count):
        rewind()
        with at_boundary(number, full_disk) as met, suppress(OSError, sa.exc.OperationalError, PipelineError):
            run()
        home.reopen()
        assert len(met) > number and keys(home.rows()) in whole, number
        run()
        assert outcome(home) == expected, number


def test_the_run_of_any_batch_finishes_a_repair_whose_process_died(home, monkeypatch):
    run = scenarios.remap(home)
    with monkeypatch.context() as patch:
        patch.setattr(commits, "prepare", die)
        assert exit_code(start(home, run)) == KILLED
    offers = discovery.offers_at(home.pipeline, [str(home.write("c.csv", sales(20, 1)))], "acme", TABLE)

    run_batch(home.pipeline, *arrivals.register(home.pipeline, offers).batches)

    assert [float(price) for price in home.column("price")] == [(n + 0.25) / 100 for n in (1, 2, 3, 4, 5, 6, 20)]
    outcome(home)
