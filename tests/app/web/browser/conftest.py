"""One browser, one index and one server for every test here. A test adds packages under names of its own."""

from contextlib import ExitStack
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import chromium
from tests.support.config import config
from tests.support.releases import FakeRegistries
from tests.support.seed import Seed, add_sample
from tests.support.servers import fresh_backend
from tests.support.site import serving

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium.find())


@pytest.fixture(scope="package")
def registry():
    with FakeRegistries() as server:
        yield server


@pytest.fixture(scope="package")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="package")
def index(servers, registry, home):
    with fresh_backend(servers) as backend:
        with Seed(backend) as seed:
            add_sample(seed)
        yield replace(backend, config=config(registry.environ() | {"LICENSESTREAM_HOME": str(home)}))


@pytest.fixture(scope="package")
def site(index):
    """It asks no registry."""
    with serving(index) as client:
        yield client


@pytest.fixture(scope="package")
def asking_site(index):
    with serving(index, web_fetches_per_minute=1000) as client:
        yield client


@pytest.fixture
def db(index):
    with index.database() as connection:
        yield connection


@pytest.fixture
def open_page(browser):
    """It fails the test if a script runs or breaks, the content security policy is hit, or another host is asked."""
    faults = []

    def heard(message):
        if message.type == "error" and "responded with a status of" not in message.text:
            faults.append(message.text)

    with ExitStack() as stack:

        def opened(site, **options):
            origin = str(site.base_url)
            page = stack.enter_context(browser.new_context(base_url=origin, **options)).new_page()
            page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", heard)
            page.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
            return page

        yield opened
    assert faults == []


@pytest.fixture
def page(open_page, site):
    return open_page(site)
