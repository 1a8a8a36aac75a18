"""Validation forward in time, for a version that splits on a date but was validated at random.

Random folds let a tree look up what happened on each date, which it can never do for a new row.
"""

from collections.abc import Callable

import numpy as np

from espalier.engine.answers import HeldOut
from espalier.engine.model import Model
from espalier.engine.pruning.folds import Folds, make_folds
from espalier.service.operations.study import Study, Validation

_FOLDS = 5


def validate_forward(model: Model, study: Study, predict: Callable[[Folds], HeldOut]) -> Validation:
    """Along the date that matters most. Empty where it does not apply."""
    features, importances = model.schema.features, model.importances()
    dates = [index for index in model.features.tolist() if features[index].type == "date"]
    if not dates or study.options.time is not None:
        return Validation()
    date = max(dates, key=importances.__getitem__)
    times = study.dataset.values[date]
    times = np.where(np.isnan(times), np.nanmin(times), times)  # Undated rows are never tested.
    if folds := make_folds(study.dataset, _FOLDS, 0, study.dependence._replace(times=times)):
        return study.validation(predict(folds), f"{folds.method} along {features[date].name}")
    return Validation()
