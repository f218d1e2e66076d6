"""Worker processes, their confinement, and private environments."""
