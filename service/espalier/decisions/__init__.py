"""The log of recorded decisions."""
