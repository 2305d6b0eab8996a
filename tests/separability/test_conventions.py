"""scikit-learn's own checks of an estimator."""

import pytest
from sklearn.utils.estimator_checks import check_estimator

from emulator import EmulatorRegressor
from emulator.separability import CLASSIFIERS, make_classifier
from emulator.separability.ratios import Components
from emulator.separability.transforms import LogMagnitudes

pytestmark = pytest.mark.filterwarnings("ignore")

OF_ANY_PIPELINE = dict.fromkeys(
    ["check_estimators_overwrite_params", "check_dont_overwrite_parameters"],
    "Every scikit-learn pipeline puts its fitted steps in `steps`.",
)


def failures(estimator, excused):
    """An excuse that is not needed fails too."""
    results = check_estimator(estimator, expected_failed_checks=excused, on_skip=None, on_fail=None)
    assert len(results) > 40
    assert {each["check_name"] for each in results if each["status"] == "xfail"} == set(excused)
    return {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifiers(name):
    model = make_classifier(name, members=["logistic", "qda", "knn"])
    if name == "rf":
        model.set_params(rf__n_estimators=10)
    assert not failures(model, OF_ANY_PIPELINE)


@pytest.mark.parametrize("name", ["svm", "mlp", "rbf", "pls", "blend"])
def test_this_packages_own_classifiers_need_no_excuse(name):
    assert not failures(make_classifier(name, members=["logistic", "qda"])[-1], {})


@pytest.mark.parametrize("transform", [LogMagnitudes(), Components()])
def test_transforms(transform):
    assert not failures(transform, {})


def test_the_emulator():
    excused = {"check_regressor_multioutput": "It fits 10 inputs to 11 rows, which is refused as too few."}
    assert not failures(EmulatorRegressor(quick=True), excused)
