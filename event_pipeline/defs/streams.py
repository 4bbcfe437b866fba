"""Change streams as a resource, for your own assets."""

from contextlib import AbstractContextManager

import dagster as dg

from event_pipeline import api


class ChangeStreams(dg.ConfigurableResource):  # type: ignore[type-arg]
    home: str | None = None

    def read(self, table: str, consumer: str, *, append_only: bool = False) -> AbstractContextManager[api.Stream]:
        """The consumer's offset moves if the block ends without an error."""
        return api.changes(table, consumer, append_only=append_only, home=self.home)
