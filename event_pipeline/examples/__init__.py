"""Homes that ship with the package, to run and to copy from."""
