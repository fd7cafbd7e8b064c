import pytest
from click.testing import CliRunner

from licensestream.cli.main import cli as main
from tests.queries.seed import Seed, add_sample
from tests.support.config import OFFLINE


@pytest.fixture(scope="module")
def sample(module_backend):
    with Seed(module_backend) as seed:
        add_sample(seed)
    return seed


@pytest.fixture
def run(module_backend, sample):
    """Runs a command on the sample, in this process. An error of the product's is raised."""

    def invoke(*args):
        result = CliRunner().invoke(main, args, env=OFFLINE | module_backend.environ(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return invoke
