"""The search index as an asset, which runs when the table of passages changes."""

import dagster as dg

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.defs import markdown
from event_pipeline.defs.commits import on_change
from event_pipeline.defs.names import Names
from event_pipeline.defs.screen import screened
from event_pipeline.integrations.search.settings import passages_table
from event_pipeline.settings import Settings

INDEX_KEY = dg.AssetKey(["search", "index"])
_RETRY_CRON = "*/5 * * * *"


def definitions(settings: Settings, names: Names) -> dg.Definitions:
    @dg.asset(
        key=names.key(INDEX_KEY),
        deps=[names.table(passages_table(settings))],
        group_name=names.of("search"),
        kinds={"lancedb"},
        description=markdown.text(f"A vector for each passage in {passages_table(settings)}."),
        automation_condition=on_change(_RETRY_CRON),
    )
    @screened(names)
    def index(pipeline: dg.ResourceParam[Pipeline]) -> dg.MaterializeResult[None]:
        from event_pipeline.integrations.search.indexer import update_index

        done = update_index(pipeline)
        counts = {"dagster/row_count": done.passages, "added": done.added, "removed": done.removed}
        return dg.MaterializeResult(metadata={**counts, "rebuilt": done.rebuilt})

    return dg.Definitions(assets=[index])
