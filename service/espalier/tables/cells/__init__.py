"""Cells to a dataset."""
