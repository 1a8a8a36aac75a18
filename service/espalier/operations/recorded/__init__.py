"""Recorded decisions, read back for a job."""
