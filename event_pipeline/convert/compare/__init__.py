"""Compares files by their rows."""
