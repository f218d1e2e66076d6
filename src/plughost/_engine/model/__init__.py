"""The records that the layers share, and what a handler and a runtime must provide."""
