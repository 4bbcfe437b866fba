"""What the fronts show. Nothing here decides anything."""
