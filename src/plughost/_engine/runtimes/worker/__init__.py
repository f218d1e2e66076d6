"""A plugin in a process of its own: both ends of the link, and starting the process."""
