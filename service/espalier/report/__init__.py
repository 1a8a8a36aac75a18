"""A version's report, as one page."""
