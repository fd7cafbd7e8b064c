from contextlib import nullcontext

import pytest

from licensestream.gate.answers import InForce, not_found
from licensestream.queries.answers import opening
from licensestream.schema.identity.purls import parse_purl
from tests.support.gate import Gate
from tests.support.releases import FakeRegistries
from tests.support.seed import EULA

NAMES = {"npm": "@acme/grid", "pypi": "acme-grid", "maven": "com.acme/grid"}


def _publish(server, ecosystem, version, licence, name=None, **more):
    declared = {"licenses": [(licence, None)]} if ecosystem == "maven" else {"expression": licence}
    server.releases.publish(ecosystem, name or NAMES[ecosystem], version, **declared, **more)


@pytest.fixture
def public():
    """Has each ecosystem's grid: 1.0.0 under MIT, and 2.0.0 under BUSL."""
    with FakeRegistries() as server:
        for ecosystem in NAMES:
            _publish(server, ecosystem, "1.0.0", "MIT")
            _publish(server, ecosystem, "2.0.0", "BUSL-1.1")
        yield server


@pytest.fixture
def corp():
    """A company's bare registry, with a token. Its own 1.0.0 of each grid is closed."""
    with FakeRegistries() as server:
        server.mirror, server.token = True, "hunter22"
        for ecosystem in NAMES:
            _publish(server, ecosystem, "1.0.0", "Elastic-2.0", files={"EULA.txt": EULA})
        yield server


@pytest.fixture
def direct(public, repository, tmp_path):
    return Gate(public, tmp_path / "home")


@pytest.fixture
def index(monkeypatch):
    """Stands for the shared index, and keeps the purls that it was let to fetch."""

    class Index(list):
        def __bool__(self):
            return True

        def verdicts(self, purls, private=()):
            self.extend(() if "*" in private else purls)
            return [not_found(parse_purl(purl), "The index has none.") for purl in purls]

        def evidence_overrides(self):
            return []

        def rules(self):
            return InForce(spdx_lists=())

        def histories(self, names):
            self.extend(names)
            return [[] for _ in names]

    monkeypatch.setattr(opening, "open_answers", lambda _config: nullcontext(held))
    return (held := Index())
