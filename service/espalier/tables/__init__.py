"""From a request's bytes to a dataset."""
