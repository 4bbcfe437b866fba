"""Turns a file's chunks into table rows and quarantined rows."""
