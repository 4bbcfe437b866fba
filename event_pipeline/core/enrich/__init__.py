"""Keeps the columns of enrichers filled."""
