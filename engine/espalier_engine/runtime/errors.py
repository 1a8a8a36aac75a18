"""The engine's errors. Their messages are written for the user who sent the data."""


class InvalidTreeError(ValueError):
    """Arrays that do not describe a tree."""


class OneTreeOnlyError(ValueError):
    """Something was asked of an ensemble that only a single tree has."""


class ScorecardOnlyError(ValueError):
    """Something was asked of another kind of model that only a scorecard has."""


class InfeasibleError(ValueError):
    """A request that this data cannot meet."""


class TooFewRowsError(ValueError):
    """More folds were asked for than the rows allow."""
