"""Turns a file's bytes into chunks of text cells with line numbers."""
