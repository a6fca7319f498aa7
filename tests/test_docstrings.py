"""The docstrings of the public functions and estimators stand alone, and their examples run."""

import ast
import doctest
import inspect
import re

import numpy as np
import pytest

import fuzzsweep
from fuzzsweep import algorithms

FUNCTIONS = [name for name in fuzzsweep.__all__ if inspect.isfunction(getattr(fuzzsweep, name))]
OURS = [each for each in algorithms.ALGORITHMS.values() if each.module != "classic"]
C_MEANS_AND_RIVALS = sorted({each.estimator for each in OURS if each.paper != "fuzzsweep"})


def sections(function):
    _, *parts = re.split(r"^(\w[\w ]+)\n-{3,}\n", inspect.getdoc(function), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def entries(estimator, section):
    """The type of each name in a section of its docstring."""
    lines = re.findall(r"^(\w[\w, ]*) : (.*)$", sections(estimator)[section], re.MULTILINE)
    return {name: kind for names, kind in lines for name in names.split(", ")}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_parameter_is_described_in_order(name):
    function = getattr(fuzzsweep, name)
    found = sections(function)
    assert {"Parameters", "Returns", "Raises", "Examples"} <= found.keys()
    described = re.findall(r"^\*{0,2}(\w+).*\n {4}\S", found["Parameters"], re.MULTILINE)
    assert described == list(inspect.signature(function).parameters)
    assert len(str(inspect.signature(function))) < 700  # `help` spells out an evaluated ArrayLike


@pytest.mark.parametrize("name", ["Grid", "Needs", "Source"])
def test_a_plain_class_describes_its_parameters_in_order(name):
    described = entries(getattr(algorithms, name), "Parameters")
    assert list(described) == list(inspect.signature(getattr(algorithms, name)).parameters)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_example_runs_with_only_its_own_imports(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = getattr(fuzzsweep, name).__doc__
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed


@pytest.mark.parametrize("name", C_MEANS_AND_RIVALS)
def test_an_estimator_describes_its_parameters_with_their_defaults(name):
    estimator = getattr(algorithms, name)
    parameters, described = (
        inspect.signature(estimator).parameters,
        entries(estimator, "Parameters"),
    )
    assert described.keys() == parameters.keys()
    for parameter, kind in described.items():
        if "default=" in kind:
            assert ast.literal_eval(kind.split("default=")[1]) == parameters[parameter].default
    assert len(str(inspect.signature(estimator))) < 500
    assert len(str(inspect.signature(estimator.fit))) < 300


@pytest.mark.parametrize("name", C_MEANS_AND_RIVALS)
def test_an_estimator_refers_to_no_class_that_cannot_be_imported(name):
    classes = re.findall(r"`([A-Z]\w*[a-z]\w*)`", inspect.getdoc(getattr(algorithms, name)))
    assert set(classes) <= set(algorithms.__all__)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", C_MEANS_AND_RIVALS)
def test_an_estimator_describes_what_a_fit_leaves(name):
    estimator = getattr(algorithms, name)
    labels = np.arange(64) // 32
    X = np.random.default_rng(0).random((64, 3)) + 2 * np.eye(3)[labels]
    inputs = {"image_shape": (8, 8), "source": algorithms.Source(X + 0.1, labels)}
    wanted = inspect.signature(estimator.fit).parameters
    model = estimator(random_state=0).fit(X, **{k: v for k, v in inputs.items() if k in wanted})
    fitted = {each for each in dir(model) if re.fullmatch(r"[a-z]\w*_", each)}
    assert entries(estimator, "Attributes").keys() == fitted - {"n_features_in_"}


@pytest.mark.parametrize("name", C_MEANS_AND_RIVALS)
def test_an_estimators_example_runs(name):
    estimator = getattr(algorithms, name)
    example = doctest.DocTestParser().get_doctest(
        estimator.__doc__, {name: estimator}, name, None, 0
    )
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed
