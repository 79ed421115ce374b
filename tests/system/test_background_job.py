"""The tests, the benchmarks and the soak can be started as a shell script's background job."""

import signal

import pytest


@pytest.fixture
def sigint_ignored():
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    yield
    signal.signal(signal.SIGINT, before)


def test_a_child_can_be_interrupted_though_its_parent_ignores_sigint(sigint_ignored, served):
    served.process.send_signal(signal.SIGINT)
    try:
        assert served.process.wait(30) is not None
    finally:
        served.process.kill()
