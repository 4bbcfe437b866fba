"""Waiting for what another process has locked: saying who and what, and giving up in time."""
