"""The grower."""
