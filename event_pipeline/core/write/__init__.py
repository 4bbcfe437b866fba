"""Writes files' rows into one approved commit."""
