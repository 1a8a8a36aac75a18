"""Versions and datasets at rest."""
