"""From a grown tree to the one that is served."""
