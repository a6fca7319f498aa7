import os
from pathlib import Path

import pytest
from hypothesis import settings

collect_ignore = ["deep"]  # they need PyTorch and a download, and `make test-deep` names them

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public datasets."""
    folder = os.environ.get("FUZZSWEEP_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the public datasets: set FUZZSWEEP_DATA")
    return Path(folder)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("FUZZSWEEP_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
