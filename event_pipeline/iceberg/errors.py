"""The lake's failures that callers tell apart."""

from collections.abc import Iterable

from event_pipeline.errors import PipelineError


class CommitConflict(PipelineError):
    """The table is not in the state that the commit counted on. Nothing was committed."""


class OutOfStep(PipelineError):
    """The table takes no such write until a person has acted. No file is at fault, and other tables go on."""

    @classmethod
    def of_all(cls, stops: Iterable["OutOfStep"]) -> "OutOfStep":
        return cls("\n".join(dict.fromkeys(line for stop in stops for line in str(stop).splitlines())))
