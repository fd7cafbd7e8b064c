import json

import pytest

from licensestream.cli.ask.notices import notices as command
from tests.support.gate import Gate
from tests.support.releases import FakeRegistries


class Notices(Gate):
    def run(self, *arguments, **variables):
        return super().run(*arguments, command=command, **variables)

    def check(self, *arguments, **variables):
        return super().run(*arguments, **variables)

    def __call__(self, *arguments, **variables):
        result = self.run(*arguments or ["."], "--json", **variables)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def only(self, *arguments, **variables):
        """The one package, with its texts by location and its causes."""
        found = self(*arguments, **variables)
        (package,) = found["packages"]
        texts = {one["location"]: one["text"] for one in package["texts"]}
        return package | {"texts": texts, "causes": [gap["cause"] for gap in found["incomplete"]]}


@pytest.fixture
def server():
    with FakeRegistries() as server:
        yield server


@pytest.fixture
def notices(server, repository, tmp_path):
    return Notices(server, tmp_path / "home")


@pytest.fixture
def ship(server, repository):
    """Publishes a version 1.0.0, and adds it to the product."""
    purls = []

    def ship(name="grid", ecosystem="npm", **fields):
        if ecosystem == "nuget":
            server.push(name, "1.0.0", **fields)
        else:
            server.releases.publish(ecosystem, name, "1.0.0", **fields)
        purls.append(f"pkg:{ecosystem}/{name}@1.0.0")
        components = [{"type": "library", "name": "x", "purl": purl} for purl in purls]
        repository({"bom.json": {"bomFormat": "CycloneDX", "specVersion": "1.6", "components": components}})

    return ship
