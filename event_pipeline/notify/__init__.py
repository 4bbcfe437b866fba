"""Sends messages to Slack, e-mail and Teams."""
