"""The classes with which a program uses the host. Import them from `plughost` itself."""
