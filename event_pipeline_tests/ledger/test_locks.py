import os
import signal
import time

import pytest

from event_pipeline.core.pipeline import Pipeline

pytestmark = pytest.mark.both_ledgers


def test_a_lock_has_one_holder(home):
    locks = home.pipeline.ledger.locks

    with locks.hold("a"):
        assert (locks.is_held("a"), locks.is_held("b")) == (True, False)
    assert not locks.is_held("a")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_lock_dies_with_its_process(home):
    ready, signal_ready = os.pipe()
    if (child := os.fork()) == 0:
        try:
            with Pipeline(home.pipeline.settings).ledger.locks.hold("a"):
                os.write(signal_ready, b".")
                time.sleep(60)
        finally:
            os._exit(1)
    os.close(signal_ready)
    assert os.read(ready, 1) and home.pipeline.ledger.locks.is_held("a")

    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)

    with home.pipeline.ledger.locks.hold("a"):
        assert home.pipeline.ledger.locks.is_held("a")
