"""A fixture for each model of guest. One guest runs at a time, and serves all of its tests."""

import pytest

from guest import images
from guest.lab import MODELS, Guest
from guest.programs import Service


def model_of(item):
    return next((name for name in MODELS if name in item.fixturenames), "")


def pytest_collection_modifyitems(items):
    items.sort(key=model_of)


class Bench:
    def __init__(self):
        self.guest = None
        self.failed = set()

    def clear(self):
        if self.guest:
            self.guest.power_off()
        self.guest = None

    def boot(self, model):
        if obstacle := images.obstacle(model.architecture):
            pytest.skip(obstacle)
        self.clear()
        self.failed.add(model)
        self.guest = Guest(model)
        if model.architecture == "amd64":
            self.guest.install_package()
        self.failed.remove(model)

    def lend(self, name):
        model = MODELS[name]
        if model in self.failed:
            pytest.fail("this guest failed to start for an earlier test", pytrace=False)
        if not self.guest or self.guest.model != model:
            self.boot(model)
        yield self.guest
        try:
            self.guest.tidy()
        except BaseException:
            self.clear()
            raise


@pytest.fixture(scope="session")
def bench():
    bench = Bench()
    yield bench
    bench.clear()


@pytest.fixture
def arm(bench):
    """Two packages of two CPUs. The PMU has seven counters, and its cycles run at 1 GHz whether
    or not the CPU is idle. It has no instructions event."""
    yield from bench.lend("arm")


@pytest.fixture
def arm_exact(bench):
    """One CPU that counts instructions exactly. Its clock advances with them, so a busy host
    cannot disturb a measurement."""
    yield from bench.lend("arm_exact")


@pytest.fixture
def arm_isolated(bench):
    """Two packages of four CPUs, of which 2 to 7 are isolated or nohz_full."""
    yield from bench.lend("arm_isolated")


@pytest.fixture
def x86(bench):
    """Two packages and NUMA nodes of two dies of two threads, with no PMU, under systemd. The
    project's package is installed."""
    yield from bench.lend("x86")


@pytest.fixture
def service(x86):
    """The package's running pmcmond.service."""
    service = Service(x86)
    yield service
    service.restore()
