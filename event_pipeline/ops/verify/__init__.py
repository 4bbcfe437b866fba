"""Checks the ledger, the archive and the tables against each other."""
