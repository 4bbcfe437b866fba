"""Opens archived files, and gives their rows by their read specs."""
