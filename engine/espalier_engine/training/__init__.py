"""Training and validating a model, given a dataset and a recipe."""
