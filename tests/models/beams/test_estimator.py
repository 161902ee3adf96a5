import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier

from semiblind.models.beams.kpis import place_of_best
from semiblind.models.beams.learner import BeamLearner
from semiblind.models.beams.settings import BeamSettings
from semiblind.producers.loop import refit
from tests.models.beams.street import SMALL, Street


def taught(estimator, street=None, **settings):
    """A learner of 100 sweeps, some without a speed, and its estimator's own score on others."""
    street = street or Street()
    learner = BeamLearner("s0", BeamSettings(**SMALL | settings), estimator)
    learner.learn(street.feedback(learner, 30, speed_mps=1.0) + street.feedback(learner, 70))
    refit(learner)
    requests = street.requests(200, ue="stranger")
    places = [
        place_of_best(beams, street.levels(request))
        for request, (beams, _) in zip(
            requests, learner.model.rank(requests, [2] * 200), strict=True
        )
    ]
    return learner, np.mean([np.less(places, count) for count in (1, 2)])


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (DecisionTreeClassifier(), "soft"),
        (make_pipeline(StandardScaler(), LogisticRegression(C=1000, max_iter=1000)), "soft"),
        (make_pipeline(StandardScaler(), SVC(C=1000)), "soft"),
        (KNeighborsRegressor(2), "soft"),
        (KNeighborsRegressor(2), "rsrp"),
        (make_pipeline(StandardScaler(), SVR(C=100, gamma=5, epsilon=0.01)), "soft"),
        (HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=2), "class"),
    ],
)
def test_any_estimator_stands_in_for_the_forest(estimator, target):
    learner, score = taught(estimator, target=target)
    assert score > 0.75
    assert Street(1).hit_rate(learner, 50) > 0.9
    assert not hasattr(estimator, "n_features_in_")


def test_without_a_position_an_estimator_sees_the_levels():
    street = Street()
    learner = BeamLearner("s0", BeamSettings(**SMALL), KNeighborsRegressor(2))
    feedback = street.feedback(learner, 200)
    requests = [
        each["request"] | {"x_m": None, "y_m": None, "rsrp_dbm": each["rsrp_dbm"]}
        for each in feedback
    ]
    learner.learn(
        [each | {"request": own} for each, own in zip(feedback[:100], requests, strict=False)]
    )
    refit(learner)
    firsts = [beams[0] for beams, _ in learner.model.rank(requests[100:], [1] * 100)]
    best = [max(each["rsrp_dbm"], key=each["rsrp_dbm"].get) for each in feedback[100:]]
    assert np.mean(np.equal(firsts, best)) > 0.85


def test_a_classifier_is_not_asked_to_fit_one_class():
    assert taught(RidgeClassifier(), Street(length_m=8))[1] == 1


def test_it_is_the_estimator_that_votes():
    class FirstClass(ClassifierMixin, BaseEstimator):
        def fit(self, features, classes):
            self.classes_ = classes[:1]
            return self

        def predict(self, features):
            return self.classes_.repeat(len(features))

    assert taught(FirstClass())[1] < 0.4


def test_a_learner_with_an_estimator_cannot_be_saved():
    with pytest.raises(ValueError, match="no pickle"):
        taught(DecisionTreeClassifier())[0].models()
