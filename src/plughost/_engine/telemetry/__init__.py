"""Events, metrics, the audit log and tracing."""
