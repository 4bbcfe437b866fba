"""Lands partners' files in one Iceberg table, matching headers by meaning and asking before any DDL."""
