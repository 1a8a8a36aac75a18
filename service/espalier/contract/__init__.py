"""The types that callers and all the other packages speak."""
