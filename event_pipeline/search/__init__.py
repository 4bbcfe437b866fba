"""The vector index over a table of passages."""
