"""Runs statements on a connection, and reports failures without secrets."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from event_pipeline.errors import PipelineError
from event_pipeline.integrations.snowflake.settings import SnowflakeSettings


class Refused(PipelineError):
    """Snowflake did not run a statement, or its answer was lost."""


class Session:
    def __init__(self, connection: Any, settings: SnowflakeSettings) -> None:
        self._connection, self._settings = connection, settings

    def run(self, sql: str, *values: object, file: IO[bytes] | None = None) -> list[tuple[Any, ...]]:
        """Each value is bound at a `?`. `file` is what a PUT uploads."""
        from snowflake.connector.errors import Error

        try:
            with self._connection.cursor() as cursor:
                return list(cursor.execute(sql, values or None, file_stream=file).fetchall())
        except Error as error:
            cause = self._settings.without_secrets(" ".join(str(error.msg).split())).rstrip(".")
            raise Refused(
                f"Snowflake did not run `{sql.partition(' (')[0][:200]}`: {cause}. "
                "`event-pipeline snowflake setup` prints the objects and grants that are needed."
            ) from None

    def count(self, sql: str, *values: object) -> int:
        """The first number of the answer: a query's count, or the rows that an UPDATE changed."""
        return int(self.run(sql, *values)[0][0])

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """No DDL belongs in it: Snowflake would commit there."""
        self.run("BEGIN")
        try:
            yield
            self.run("COMMIT")
        except BaseException:
            try:
                self.run("ROLLBACK")
            except Refused:
                self._connection.close()  # or later DDL would commit half of it
            raise
