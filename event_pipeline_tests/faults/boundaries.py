"""Finds each step that makes something durable: a file's sync or rename, or a commit to the ledger or the catalog."""

import itertools
import os
import stat
from contextlib import contextmanager

import pytest
import sqlalchemy as sa


@contextmanager
def at_boundary(number=None, fault=None, every=False):
    """Calls `fault(kind)` just before the step of this number, or before every one. Yields the steps' kinds."""
    met, counter, rename = [], itertools.count(), os.replace

    def step(kind):
        met.append(kind)
        if next(counter) == number or every:
            fault(kind)

    def sync(descriptor):
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            step("file")

    def replace(*paths, **options):
        step("rename")
        rename(*paths, **options)

    def commit(dialect, connection):
        step("database")
        connection.commit()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        patch.setattr(os, "replace", replace)
        patch.setattr(sa.engine.default.DefaultDialect, "do_commit", commit)
        yield met
