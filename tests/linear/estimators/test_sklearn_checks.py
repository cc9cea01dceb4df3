import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from skpacbayes import PACBayesLinearRegressor, PACBayesLogisticClassifier

ESTIMATORS = [
    estimator(split_prior=split_prior)
    for estimator in (PACBayesLinearRegressor, PACBayesLogisticClassifier)
    for split_prior in (False, True)
]
# The checks fit on as few as ten rows, where a true bound says nothing.
tiny_data = pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning")


@tiny_data
@parametrize_with_checks(ESTIMATORS)
def test_estimator_checks(estimator, check):
    check(estimator)


@tiny_data
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
