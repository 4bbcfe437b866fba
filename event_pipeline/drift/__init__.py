"""Finds values that have changed their meaning under the same header."""
