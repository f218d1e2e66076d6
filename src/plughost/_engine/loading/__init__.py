"""Importing plugins, registering them, and replacing them while they run."""
