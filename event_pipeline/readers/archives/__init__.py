"""Compressed files, zip and tar."""
