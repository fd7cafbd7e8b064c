import pytest

from tests.support.seed import Seed, add_sample


@pytest.fixture(scope="module")
def sample(module_backend):
    with Seed(module_backend) as seed:
        add_sample(seed)
    return seed
