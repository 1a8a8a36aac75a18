"""The page that a model's reviewers read."""
