"""`mode: append`."""

from event_pipeline.core.modes.base import WriteMode


class Append(WriteMode):
    """Each file that is not a duplicate adds its rows."""
