import pytest
from sklearn.utils.estimator_checks import check_estimator

from fuzzsweep import algorithms

ESTIMATORS = sorted({each.estimator for each in algorithms.ALGORITHMS.values()})
ESTIMATORS.remove("DeepRegions")  # it refuses the tables that the checks are made with
EXCEPTIONS = {
    "STC": {"check_clustering": "feeds negative values, ignoring the positive_only tag"},
}
# These checks shuffle the weighted rows, so a start that is drawn from the rows differs, as that of
# KMeans does. test_sample_weight.py runs them from a start that does not depend on the order.
SHUFFLING = {
    f"check_sample_weight_equivalence_on_{kind}_data": "the start depends on the rows' order"
    for kind in ("dense", "sparse")
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_scikit_learns_checks(name):
    check_estimator(
        getattr(algorithms, name)(), expected_failed_checks=EXCEPTIONS.get(name, SHUFFLING)
    )


@pytest.mark.filterwarnings("ignore")
def test_stc_needs_no_exception_once_it_may_shift_the_data():
    check_estimator(algorithms.STC(shift=True))
