"""Explanations of a prediction: its conditions, contributions and counterfactuals."""
