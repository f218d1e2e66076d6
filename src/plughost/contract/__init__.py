"""The types that a plugin's author uses. Import these names from `plughost` itself."""
