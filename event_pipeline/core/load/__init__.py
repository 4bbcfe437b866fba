"""Commits released files, after checking every row."""
