"""Files' bytes as they came, kept by their hash."""
