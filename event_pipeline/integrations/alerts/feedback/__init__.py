"""E-mails partners the rows of theirs that were refused."""
