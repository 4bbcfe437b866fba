"""One module for each larger section of the settings."""
