import pytest

from licensestream.registries.http import client
from tests.support.releases import FakeRegistries


@pytest.fixture
def server(monkeypatch):
    """Of npm, PyPI and Maven. A request that fails is tried again without a pause."""
    monkeypatch.setattr(client, "_BACK_OFF", lambda _: 0.001)
    with FakeRegistries() as server:
        yield server
