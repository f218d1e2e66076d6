"""The work behind `plugins new`, `plugins check` and `tools stubs`. It has no public names."""
