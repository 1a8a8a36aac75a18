"""Importing models from other programs' formats, and exporting to them."""
