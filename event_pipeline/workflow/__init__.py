"""The use cases, shared by the commands and by Dagster."""
