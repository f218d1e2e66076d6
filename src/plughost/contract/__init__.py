"""What a plugin's author touches. Import these names from `plughost` itself."""
