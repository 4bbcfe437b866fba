"""Erases a partner for good."""
