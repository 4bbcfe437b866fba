"""`dagster dev` as the leader of a process group, which ends when standard input closes.

That happens however the parent ends, even by SIGKILL. `dagster dev` alone would outlive it.
"""

import os
import runpy
import signal
import sys
import threading
import time
import traceback

RETRY_SECONDS = 15


def _stop_at_end_of_input() -> None:
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(RETRY_SECONDS)
    os.killpg(os.getpid(), signal.SIGKILL)


def main() -> None:
    # A shell starts background jobs with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_stop_at_end_of_input, daemon=True).start()
    try:
        sys.argv.insert(1, "dev")
        runpy.run_module("dagster", run_name="__main__")
    except Exception:
        traceback.print_exc()
    finally:
        # Runs in progress go too. The next start marks them as failed and runs their batches again.
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main()
