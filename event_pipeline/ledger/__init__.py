"""The record of files, plans, decisions, mappings and versions, and the archive of raw bytes."""
