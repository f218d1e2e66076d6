"""Private environments: filling one with uv, and keeping track of which is current."""
