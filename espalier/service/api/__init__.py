"""Routes: thin, and the only place that knows of HTTP."""
