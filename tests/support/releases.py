"""A server of npm, PyPI and Maven for tests: `FakeNuGet`, whose faults and request log also cover those three.

    with FakeRegistries() as server:
        server.releases.publish("npm", "@acme/grid", "1.0.0", expression="MIT", files={"LICENSE": "Text..."})
        server.releases.yank("acme-grid", "1.0")
        server.mirror, server.token = True, "secret"
        server.override("/npm/*.tgz", 503, times=2)
        server.release(NPM, "@acme/grid", "1.0.0")      # Or `server.ask(NPM, lambda registry: ...)`.

Paths: /npm/NAME[/VERSION], /npm/NAME/-/FILE, /npm-changes/[registry/_changes], /pypi/simple/[NAME/], /pypi/pypi,
/pypi/pypi/NAME/VERSION/json, /pypi/files/NAME/FILE[.metadata], /maven/GROUP/ARTIFACT/{maven-metadata.xml,VERSION/FILE}.
"""

import asyncio
import inspect
from functools import cache

from aiohttp import web

from licensestream.demo.server import REGISTRY_PATH
from licensestream.licensing.classifier import Classifier
from licensestream.registries.opening import open_feed, open_registry
from licensestream.registries.releases.protocol import Address
from licensestream.registries.releases.settings import RegistrySettings
from tests.support.nuget import CUT, FakeNuGet

_PATHS = {"npm": "/npm/", "pypi": "/pypi/simple/", "maven": "/maven/"}

bundled = cache(Classifier.bundled)


class FakeRegistries(FakeNuGet):
    def address(self, ecosystem):
        """With the token, if the server demands one."""
        return Address(self.base + _PATHS[ecosystem.name], self.token and f"Bearer {self.token}")

    def ask(self, ecosystem, question, *, address=None, patience=0, **settings):
        """The result of `await question(registry)`."""

        async def run():
            given = RegistrySettings(**{"follow_urls": False} | settings)
            where = address or self.address(ecosystem)
            async with open_registry(ecosystem, where, given, classifier=bundled, patience=patience) as registry:
                return await question(registry)

        return asyncio.run(run())

    def release(self, ecosystem, name, version, **options):
        return self.ask(ecosystem, lambda registry: registry.release(name, version), **options)

    def listing(self, ecosystem, name, validator=None, **options):
        return self.ask(ecosystem, lambda registry: registry.listing(name, validator), **options)

    def follow(self, ecosystem, question, patience=0):
        """The result of `await question(feed)`."""

        async def run():
            address = Address(self.address(ecosystem).url.replace("/npm/", "/npm-changes/"))
            async with open_feed(ecosystem, address, RegistrySettings(), patience=patience) as feed:
                return await question(feed)

        return asyncio.run(run())

    def paths(self):
        return [request.path for request in self.requests]

    async def _route(self, request):
        return await self._handle(request)

    def _planned(self, path):
        planned = super()._planned(path)
        if not REGISTRY_PATH.match(path):
            return planned

        async def answer(request):
            found = planned(request) if inspect.isroutine(planned) else planned
            found = await found if inspect.isawaitable(found) else found
            if found is not None and found is not CUT:
                return found
            response = await self._handle_registry(request)
            return await _cut(request, response) if found is CUT and response.body else response

        return answer


async def _cut(request, whole):
    response = web.StreamResponse(status=whole.status, headers=whole.headers)
    response.content_length = len(whole.body)
    await response.prepare(request)
    await response.write(whole.body[: len(whole.body) // 2])
    request.transport.close()
    return response
