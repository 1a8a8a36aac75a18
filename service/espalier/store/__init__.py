"""Versions and tables, on a folder or S3."""
