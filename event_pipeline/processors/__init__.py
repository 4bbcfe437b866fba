"""Custom steps: readers that turn a file into records, and enrichers that add columns."""
