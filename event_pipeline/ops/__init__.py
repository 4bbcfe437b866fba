"""Looking after a home: maintain, verify and doctor."""
