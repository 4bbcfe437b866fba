"""The optional parts of the product, each in a folder of its own."""

# One line registers a folder. `forget` erases in this order: reports read dbt's models, and both leave alerts.
NAMES = (
    "ask",
    "search",
    "tasks",
    "dbt",
    "reports",
    "alerts",
    "dask",
    "kafka",
    "snowflake",
)
