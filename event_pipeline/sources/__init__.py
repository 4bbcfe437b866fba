"""Places where partners drop files."""
