"""Lands partners' files in one Iceberg table, matching headers by meaning and asking before any DDL."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from event_pipeline.api.home import Home
    from event_pipeline.defs.component import EventPipelineComponent
    from event_pipeline.errors import PipelineError

__all__ = ["EventPipelineComponent", "Home", "PipelineError"]

# Each is imported when it is first used, since every command imports this package.
_MODULES = {"EventPipelineComponent": "defs.component", "Home": "api.home", "PipelineError": "errors"}

if not TYPE_CHECKING:  # or a checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
