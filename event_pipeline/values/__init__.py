"""What text cells hold, and their exact conversion to typed values."""
