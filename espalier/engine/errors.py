"""What the engine refuses. Messages are written for the user who sent the data."""


class InvalidTreeError(ValueError):
    """Arrays that do not describe a tree."""


class UnworkableError(ValueError):
    """A request that this data cannot meet."""
