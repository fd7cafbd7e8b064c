import pytest

from tests.queries.seed import Seed, add_sample
from tests.web.site import serving


@pytest.fixture(scope="module")
def sample(module_backend):
    with Seed(module_backend) as seed:
        add_sample(seed)
    return seed


@pytest.fixture(scope="module")
def site(module_backend, sample):
    with serving(module_backend) as client:
        yield client
