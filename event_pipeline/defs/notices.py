"""An asset that stands in for definitions that cannot be loaded, and says why."""

import logging

import dagster as dg

from event_pipeline.defs import markdown

_LONGEST_MESSAGE = 2000


def notice(key: dg.AssetKey, group: str, fault: str) -> dg.AssetsDefinition:
    logging.getLogger(__name__).warning(fault)

    @dg.asset(key=key, group_name=group, description=markdown.text(fault))
    def broken() -> None:
        raise dg.Failure(f"{markdown.one_line(fault, _LONGEST_MESSAGE)} Then reload the definitions.")

    return broken
