"""`PluginManager` and its parts: views of the engine. Import them from `plughost` itself."""
