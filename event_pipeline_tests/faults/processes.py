"""Forked children, which are real processes that cost no start-up."""

import gc
import multiprocessing
import os
import sys
import traceback

from pyiceberg.utils.concurrent import ExecutorFactory

KILLED = 9
FORK = multiprocessing.get_context("fork")


def disconnect(home):
    """No database connection may cross a fork, or outlive a restored file."""
    home.pipeline.close()


def start(home, action):
    def child():
        gc.disable()
        ExecutorFactory._instance = None  # its threads stayed in the parent
        try:
            action()
        except BaseException:
            traceback.print_exc()
            sys.stderr.flush()
            os._exit(1)
        os._exit(0)

    disconnect(home)
    process = FORK.Process(target=child)
    process.start()
    return process


def exit_code(process):
    process.join(120)
    if process.is_alive():
        process.kill()
        raise AssertionError("The child hangs.")
    return process.exitcode


def die(*_):
    os._exit(KILLED)


def race(home, *actions):
    line = FORK.Barrier(len(actions))
    running = [start(home, lambda action=action: (line.wait(60), action())) for action in actions]
    assert [exit_code(process) for process in running] == [0] * len(actions)
