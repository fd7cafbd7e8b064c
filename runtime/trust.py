"""A company's CA, for the clients that are made from a `Config`."""

from typing import TYPE_CHECKING

from licensestream.runtime.config import Config
from licensestream.schema.trust import TrustSettings, distrust

if TYPE_CHECKING:
    import ssl

__all__ = ["TrustSettings", "distrust", "tls_context"]


def tls_context(config: Config) -> "ssl.SSLContext":
    """The usual roots and LICENSESTREAM_CA_FILE. It is shared, so change nothing in it."""
    return config.get(TrustSettings).context()
