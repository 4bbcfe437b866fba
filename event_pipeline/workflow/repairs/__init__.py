"""Undoing and correcting what is already loaded. Each repair is a plan, and passes the same gate."""
