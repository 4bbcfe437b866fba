"""Workbooks, and HTML tables that pass for them."""
