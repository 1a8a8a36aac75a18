"""Routing rows to leaves, and combining many trees' leaves into one value."""
