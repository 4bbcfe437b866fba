"""The Dagster front: assets, checks, sensors and jobs."""
