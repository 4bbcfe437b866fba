"""Undoes and corrects what is loaded. Each repair is a plan, and passes the same gate."""
