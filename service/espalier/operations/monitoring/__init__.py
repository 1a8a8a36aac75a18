"""What became of recorded decisions: their outcomes, and how a model does over time."""
