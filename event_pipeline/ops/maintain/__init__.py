"""Compacts tables, and clears what is no longer needed."""
