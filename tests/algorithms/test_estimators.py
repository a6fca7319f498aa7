import pytest
from sklearn.utils.estimator_checks import check_estimator

from fuzzsweep import algorithms

ESTIMATORS = sorted({each.estimator for each in algorithms.ALGORITHMS.values()})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_scikit_learns_checks(name):
    check_estimator(getattr(algorithms, name)())
