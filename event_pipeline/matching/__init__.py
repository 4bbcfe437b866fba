"""Decides which column a header means, and how sure that is."""
