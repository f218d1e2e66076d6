"""The call path and its policies."""
