"""Ranking operations for a request."""
