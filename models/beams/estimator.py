"""A user's scikit-learn estimator in the forest's place, for use in one process."""

from typing import Any

import numpy as np

from semiblind.arrays import Arrays, FloatArray, IntArray
from semiblind.models.beams.features import NO_LEVEL_BEAMS, feature_matrix, locate_site
from semiblind.models.beams.packing import pack_beams, unpack_beams
from semiblind.models.beams.ranking import Model
from semiblind.models.beams.samples import Measurements
from semiblind.models.beams.settings import BeamSettings
from semiblind.models.beams.targets import make_targets, softmax, temperature_db


def fit_estimator(
    estimator: Any, data: Measurements, settings: BeamSettings, level_beams: IntArray
) -> Arrays:
    """A clone, fitted on the forest's features and targets, for `Estimated`.

    A classifier learns each sample's best beam, and a regressor every beam's share or level.
    It sees last levels only where most samples have no position. Unlike a tree, it may be unable to
    pass over dozens of columns that are out of date.
    """
    from sklearn.base import clone, is_classifier
    from sklearn.dummy import DummyClassifier
    from sklearn.impute import SimpleImputer
    from sklearn.multioutput import MultiOutputRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.utils import get_tags

    if 2 * sum(request.get("x_m") is not None for request in data.requests) > len(data):
        level_beams = NO_LEVEL_BEAMS
    origin_m = locate_site(data.requests)
    numbers = {beam: number for number, beam in enumerate(data.beams)}
    features = feature_matrix(data.requests, numbers, origin_m, level_beams)
    model, tags = clone(estimator), get_tags(estimator)
    seeds = [k for k, v in model.get_params().items() if k.endswith("random_state") and v is None]
    model.set_params(**dict.fromkeys(seeds, settings.seed % 2**32))
    targets: Any
    temperature = 0.0
    if is_classifier(model):
        best = make_targets(data, features, "class", settings.seed).argmax(axis=1)
        columns, targets = np.unique(best, return_inverse=True)
        model = model if len(columns) > 1 else DummyClassifier()
    else:
        targets = make_targets(data, features, settings.target, settings.seed)
        # Each output may cost a fit of its own, so beams that never vary get none.
        columns = np.flatnonzero(
            (np.ptp(targets, axis=0) > 0.01) | (targets[0] == targets[0].max())
        )
        targets = targets[:, columns]
        temperature = temperature_db(data) if settings.target == "rsrp" else 0.0
        if not tags.target_tags.multi_output or len(columns) == 1:
            model = MultiOutputRegressor(model)
    if not tags.input_tags.allow_nan:
        model = make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), model)
    features_used = np.flatnonzero(~np.isnan(features).all(axis=0))
    fitted = np.empty((), object)
    fitted[()] = model.fit(features[:, features_used].astype(np.float64), targets)
    return {
        "estimator": fitted,
        "beams": pack_beams(data.beams),
        "origin_m": origin_m,
        "level_beams": level_beams,
        "prior": np.arange(len(data.beams)),
        "features_used": features_used,
        "columns": columns,
        "temperature_db": np.array(temperature),
    }


class Estimated(Model):
    """Turns an estimator's output into votes."""

    def __init__(self, arrays: Arrays) -> None:
        from sklearn.base import is_classifier

        super().__init__(arrays, unpack_beams(arrays["beams"]))
        self._estimator = arrays["estimator"].item()
        self._is_classifier = is_classifier(self._estimator)

    def votes(self, features: FloatArray) -> FloatArray:
        """(requests, beams), for rows of `feature_matrix`."""
        votes = np.zeros((len(features), len(self.beams)))
        shares = self._shares(features[:, self.arrays["features_used"]].astype(np.float64))
        votes[:, self.arrays["columns"]] = np.clip(np.nan_to_num(shares), 0, 1)
        return votes

    def _shares(self, features: FloatArray) -> Any:
        estimator = self._estimator
        if not self._is_classifier:
            values = estimator.predict(features).reshape(len(features), -1)
            temperature = float(self.arrays["temperature_db"])
            return softmax(values, temperature) if temperature else values
        classes = len(self.arrays["columns"])
        if hasattr(estimator, "predict_proba"):
            return estimator.predict_proba(features)
        if hasattr(estimator, "decision_function"):
            margins = estimator.decision_function(features)
            # Two classes give one column, and one-against-one gives a column for each pair.
            if margins.shape[1:] == (classes,):
                return softmax(margins, 1.0)
        return np.eye(classes)[estimator.predict(features)]
