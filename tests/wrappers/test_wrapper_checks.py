import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)
from synthetic import may_be_vacuous

from skpacbayes import CertifiedClassifier, CertifiedRegressor

ESTIMATORS = [
    CertifiedClassifier(DecisionTreeClassifier(random_state=0)),
    CertifiedClassifier(LinearDiscriminantAnalysis()),
    CertifiedRegressor(Ridge()),
]


@may_be_vacuous
@parametrize_with_checks(ESTIMATORS)
def test_estimator_checks(estimator, check):
    check(estimator)


@may_be_vacuous
@pytest.mark.parametrize("estimator", ESTIMATORS[1:], ids=repr)
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
