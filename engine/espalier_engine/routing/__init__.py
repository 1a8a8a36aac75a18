"""Rows to leaves, and the leaves of many trees to one value."""
