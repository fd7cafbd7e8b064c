import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.cli import Cli
from tests.support.config import OFFLINE
from tests.support.mirror import Mirror
from tests.support.nuget import FakeNuGet
from tests.support.servers import fresh_backend, fresh_database, shared_servers

settings.register_profile(
    "quick", max_examples=60, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=5000, derandomize=False)
settings.load_profile("quick")

# The developer's own settings must not steer a test, least of all to their servers.
for _name in list(os.environ):
    if _name.startswith("LICENSESTREAM_") and not _name.startswith("LICENSESTREAM_TEST_"):
        del os.environ[_name]
os.environ.pop("GITHUB_TOKEN", None)
os.environ.update(OFFLINE)


def pytest_collection_modifyitems(items):
    for item in items:
        if "servers" in item.fixturenames:
            item.add_marker("servers")


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    shared_by_workers = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    with shared_servers(shared_by_workers / "servers") as addresses:
        yield addresses


@pytest.fixture
def database_url(servers):
    with fresh_database(servers) as url:
        yield url


@pytest.fixture
def backend(servers):
    with fresh_backend(servers) as fresh:
        yield fresh


@pytest.fixture(scope="module")
def module_backend(servers):
    with fresh_backend(servers) as fresh:
        yield fresh


@pytest.fixture
def cli(backend, tmp_path):
    with Cli(backend, tmp_path / "home") as runner:
        yield runner


@pytest.fixture
def bare_cli(tmp_path):
    """Aimed at no servers: for commands that need none, or that start their own."""
    with Cli(None, tmp_path / "home") as runner:
        yield runner


@pytest.fixture
def db(module_backend):
    with module_backend.database() as connection:
        yield connection


@pytest.fixture
def nuget():
    with FakeNuGet(page_size=5) as server:
        yield server


@pytest.fixture
def site():
    """A host that licence URLs name."""
    with FakeNuGet() as server:
        yield server


@pytest.fixture
def mirror(backend, tmp_path):
    return Mirror(tmp_path / "mirror", backend)


@pytest.fixture(scope="module")
def module_mirror(module_backend, tmp_path_factory):
    return Mirror(tmp_path_factory.mktemp("license-db") / "mirror", module_backend)
