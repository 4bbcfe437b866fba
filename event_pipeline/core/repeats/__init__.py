"""Finds the rows that a file shares with earlier ones: duplicates, corrections and overlaps."""
