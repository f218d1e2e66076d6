"""Serve a workbench over the Model Context Protocol."""
