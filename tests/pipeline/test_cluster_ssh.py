"""A real sshd, which stands for every host."""

import signal

import pytest
from servers import (
    are_gone,
    assert_loopback_only,
    assert_stops_quietly,
    family,
    linux,
    ssh_server,
    wait_until,
)
from sweeping import assert_same_rows

import fuzzsweep

pytestmark = linux


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ssh_server(tmp_path_factory.mktemp("ssh")) as (process, options):
        settings = {"type": "ssh", "hosts": ["127.0.0.1"] * 2, "connect_options": options}
        yield process, settings | {"worker_options": {"nthreads": 1}}


@pytest.fixture(autouse=True)
def _no_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


def test_nothing_outlives_a_killed_driver_and_the_run_resumes(server, experiment):
    sshd, settings = server
    experiment.hold()
    driver = experiment.start(settings)
    experiment.await_hold(driver)
    remote = family(sshd.pid)[1:]
    assert_loopback_only(remote + family(driver.pid))
    for process in remote:
        assert "KEY" not in " ".join([*process.cmdline(), *process.environ().values()])
    driver.kill()
    wait_until(lambda: are_gone(remote))

    experiment.release()
    driver = experiment.start(settings)
    _, errors = driver.communicate(timeout=180)
    assert driver.returncode == 0, errors
    assert all(", on 1 worker" in line for line in errors.splitlines()), errors
    assert_same_rows(fuzzsweep.load(experiment.out).fits, experiment.expected())
    wait_until(lambda: are_gone(family(sshd.pid)[1:]))


def test_sigterm_ends_the_hosts_processes_without_noise(server, experiment):
    experiment.hold()
    driver = experiment.start(server[1])
    experiment.await_hold(driver)
    remote = family(server[0].pid)[1:]
    assert_stops_quietly(driver, signal.SIGTERM)
    wait_until(lambda: are_gone(remote))


def test_the_run_stops_when_the_last_host_is_lost(server, experiment):
    sshd, settings = server
    experiment.hold()
    driver = experiment.start(settings)
    experiment.await_hold(driver)
    programs = [each for each in family(sshd.pid) if "-m" in each.cmdline()]
    max(programs, key=lambda each: each.create_time()).send_signal(signal.SIGKILL)
    _, errors = driver.communicate(timeout=180)
    assert driver.returncode == 3
    assert "workers of every host have ended" in errors
    assert "Traceback" not in errors


def test_an_unknown_host_key_or_a_missing_python_is_named(server, experiment):
    settings = server[1]
    unknown = {"known_hosts": None}  # to asyncssh itself, this would mean "trust anyone"
    with pytest.raises(ValueError, match=r"log in to the host 127.0.0.1: Host key is not trusted"):
        experiment.run(settings | {"connect_options": settings["connect_options"] | unknown})
    with pytest.raises(ValueError, match=r"host 127.0.0.1: .*/absent/python: .*remote_python"):
        experiment.run(settings | {"remote_python": "/absent/python"})
