"""The docstrings of the functions in `fuzzsweep` stand alone, and their examples run."""

import doctest
import inspect
import re

import pytest

import fuzzsweep

FUNCTIONS = [name for name in fuzzsweep.__all__ if inspect.isfunction(getattr(fuzzsweep, name))]


def sections(function):
    _, *parts = re.split(r"^(\w[\w ]+)\n-{3,}\n", inspect.getdoc(function), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_parameter_is_described_in_order(name):
    function = getattr(fuzzsweep, name)
    found = sections(function)
    assert {"Parameters", "Returns", "Raises", "Examples"} <= found.keys()
    described = re.findall(r"^\*{0,2}(\w+).*\n {4}\S", found["Parameters"], re.MULTILINE)
    assert described == list(inspect.signature(function).parameters)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_example_runs_with_only_its_own_imports(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = getattr(fuzzsweep, name).__doc__
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed
