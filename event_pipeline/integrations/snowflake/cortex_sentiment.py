"""Scores texts with Snowflake Cortex, for the sentiment processor."""

from event_pipeline.errors import PipelineError, Unavailable
from event_pipeline.integrations.snowflake.connection import snowflake_connection
from event_pipeline.integrations.snowflake.settings import SnowflakeSettings
from event_pipeline.settings import Settings

CORTEX = "cortex"
_TEXTS_PER_STATEMENT = 200


class CortexSentiment:
    def __init__(self, settings: Settings) -> None:
        if not settings.section(SnowflakeSettings):
            raise PipelineError(f"`model: {CORTEX}` needs a `snowflake` section in the settings.")
        self._settings = settings

    def __call__(self, texts: list[str]) -> list[float]:
        from snowflake.connector.errors import Error

        scores: list[float | None] = []
        try:
            with snowflake_connection(self._settings) as connection:
                for start in range(0, len(texts), _TEXTS_PER_STATEMENT):
                    group = texts[start : start + _TEXTS_PER_STATEMENT]
                    given = ", ".join(f"({place}, ?)" for place in range(len(group)))
                    sql = f"SELECT SNOWFLAKE.CORTEX.SENTIMENT(body) FROM (VALUES {given}) AS t (n, body) ORDER BY n"
                    scores += [score for (score,) in connection.cursor().execute(sql, group).fetchall()]
        except PipelineError as error:
            raise Unavailable(str(error)) from None
        except Error as error:
            raise Unavailable(f"Snowflake said: {error.msg}") from None
        if None in scores:
            raise PipelineError("Cortex gave no score")
        return [float(score) for score in scores if score is not None]
