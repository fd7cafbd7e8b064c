import pytest

from tests.support.site import serving


@pytest.fixture(scope="module")
def site(module_backend, sample):
    with serving(module_backend) as client:
        yield client
