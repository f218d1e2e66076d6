"""Class-style plugins. Import these names from `plughost` itself."""
