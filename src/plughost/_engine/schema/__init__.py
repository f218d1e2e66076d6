"""From a signature to a schema, and checking arguments and results against it."""
