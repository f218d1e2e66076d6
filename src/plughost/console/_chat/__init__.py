"""The chat panel's server side. pydantic-ai is imported at the first message to a model."""
