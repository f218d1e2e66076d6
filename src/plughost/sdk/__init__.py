"""The host as a program uses it. Import these names from `plughost` itself."""
