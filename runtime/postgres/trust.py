"""Has libpq trust a company's CA."""

import atexit
import os
import tempfile
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from licensestream.runtime.trust import TrustSettings

_files: dict[str, Path] = {}


def _file_of(pem: str) -> str:
    if pem not in _files or not _files[pem].exists():  # A cleaner of temporary files may have been by.
        with tempfile.NamedTemporaryFile("w", suffix=".pem", delete=False) as file:
            file.write(pem)
        _files[pem] = Path(file.name)
        atexit.register(_files[pem].unlink, missing_ok=True)
    return str(_files[pem])


def trusting(url: str, trust: TrustSettings) -> str:
    """The connection string, with the CA as its roots if it asks for verification and names none."""
    if not trust.ca_file:
        return url
    given = conninfo_to_dict(url)
    mode = given.get("sslmode") or os.getenv("PGSSLMODE")
    named = given.get("sslrootcert") or os.getenv("PGSSLROOTCERT") or given.get("service") or os.getenv("PGSERVICE")
    if named or mode not in ("verify-ca", "verify-full"):
        return url
    usual = Path("~/.postgresql/root.crt")
    try:
        own = usual.expanduser().read_text(errors="ignore")
    except (OSError, RuntimeError):  # There is none, or the user has no home.
        own = ""
    # `verify-ca` checks no host name, so with the public roots anyone's certificate would pass.
    roots = trust.bundle() if mode == "verify-full" else trust.certificates()
    return make_conninfo(url, sslrootcert=_file_of(roots + own))
