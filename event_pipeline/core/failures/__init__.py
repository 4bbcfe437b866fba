"""Keeps one file's failure from holding up the others."""
