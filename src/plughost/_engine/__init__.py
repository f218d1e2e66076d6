"""The private engine behind every surface."""
