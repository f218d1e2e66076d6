"""Where a plugin's code runs."""
