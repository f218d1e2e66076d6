"""The user's and the project's settings, and the secrets they refer to."""
