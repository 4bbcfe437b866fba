"""Finds files, notes them in the ledger and archives their bytes."""
