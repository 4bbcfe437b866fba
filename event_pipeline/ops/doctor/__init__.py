"""Tries each configured connection and permission."""
