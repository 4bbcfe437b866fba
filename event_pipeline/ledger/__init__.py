"""The SQL record of files, plans, decisions, mappings and versions."""
