"""A table as the engine holds it, and what can be learned of it without a model."""
