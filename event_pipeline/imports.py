"""Imports large packages without the garbage collector searching through what they make."""

import gc
import sys
from importlib import import_module
from threading import Event
from types import ModuleType

# Set by the command. In somebody else's program the collector is left alone.
process_is_ours = Event()


def import_for_good(name: str) -> ModuleType:
    """Whatever exists afterwards is never searched for cycles again."""
    if name in sys.modules or not (process_is_ours.is_set() and gc.isenabled()):
        return import_module(name)
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()
