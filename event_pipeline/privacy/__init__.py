"""Keeps cells out of what leaves the home: model requests, alerts and Dagster's event log."""
