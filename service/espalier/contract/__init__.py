"""Options, answers, problems and settings: the types that every other package shares."""
