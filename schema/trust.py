"""Whose certificates are trusted. It lies here because both `runtime` and `registries` need it."""

import base64
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field, field_validator

from licensestream.schema.errors import Refused
from licensestream.schema.record import Model

if TYPE_CHECKING:
    import ssl

MAX_BYTES = 4 * 2**20

_CURE = "If your company's CA or proxy signed it, set LICENSESTREAM_CA_FILE to that CA's certificate"
_NO_CURE = "Check the address and the clock: LICENSESTREAM_CA_FILE cannot help"
_WRONG_DATE_OR_HOST = (9, 10, 62, 64)  # OpenSSL's codes.
_BLOCK = re.compile(rb"-----BEGIN (?:X509 )?CERTIFICATE-----([^-]*)-----END ")


class TrustSettings(Model):
    ca_file: Path | None = Field(
        None, description="A company's CA certificates, in PEM or DER. Every client trusts them beside the usual roots."
    )

    @field_validator("ca_file")
    @classmethod
    def _holds_certificates(cls, given: Path | None) -> Path | None:
        path = given and Path(os.path.expanduser(given)).absolute()  # noqa: PTH111  It raises for a wrong user.
        if path:
            _certificates(path)
        return path

    def certificates(self) -> str:
        """Those of `ca_file` as plain PEM, however it was saved. Empty without one."""
        return _certificates(self.ca_file) if self.ca_file else ""

    def context(self, variables: Sequence[str] = ("SSL_CERT_FILE",)) -> "ssl.SSLContext":
        """Shared, so change nothing in it. The files that `variables` name replace the usual roots."""
        variable, *others = [name for name in variables if os.environ.get(name)] or [""]
        roots = os.environ.get(variable), os.environ.get("SSL_CERT_DIR") or None
        try:
            return _context(*roots, tuple(os.environ[name] for name in others), self.certificates())
        except OSError as error:
            raise Refused(f"{variable} names no readable certificates ({error}). Point it at a PEM file.") from None

    def bundle(self) -> str:
        """The usual roots and `certificates`, as PEM, for a library that takes only a file."""
        import ssl

        import certifi

        replaced = os.environ.get("SSL_CERT_FILE")
        files = [replaced] if replaced else [certifi.where(), ssl.get_default_verify_paths().cafile]
        try:
            return "".join(_certificates(Path(file)) for file in files if file) + self.certificates()
        except ValueError as error:
            raise Refused(f"The usual roots are unusable: {error}. Point SSL_CERT_FILE at a PEM file.") from None


def distrust(error: BaseException | None) -> str | None:
    """Cause and cure, if a certificate that failed its check lies behind `error`."""
    import ssl

    for _ in range(10):
        if error is None:
            break
        if isinstance(error, ssl.SSLCertVerificationError) and (why := getattr(error, "verify_message", None)):
            cure = _NO_CURE if error.verify_code in _WRONG_DATE_OR_HOST else _CURE
            return f"its certificate is not trusted: {why.rstrip('.')}. {cure}"
        error = error.__cause__ or error.__context__
    return None


@lru_cache(maxsize=8)
def _certificates(path: Path) -> str:
    import ssl

    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        if "-----BEGIN" in str(path):  # A key may have been pasted with it.
            raise ValueError("it takes the path of a file, and not the certificate itself") from None
        raise ValueError(f"{path} cannot be read ({error.strerror})") from None
    if len(content) > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
    text = content.replace(b"\0", b"")  # PowerShell writes UTF-16.
    blocks = _BLOCK.findall(text)
    try:
        pem = "".join(map(ssl.DER_cert_to_PEM_cert, map(base64.b64decode, blocks) if blocks else [content]))
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ValueError, ssl.SSLError):
        what = "a damaged certificate" if blocks else "no certificate in PEM or DER"
        raise ValueError(f"{path} holds {what}. From Windows, export the CA as X.509 (.cer)") from None
    if len(blocks) < len(re.findall(rb"-----BEGIN (?:X509 )?CERTIFICATE", text)):
        raise ValueError(f"{path} holds a certificate that is cut short")
    return pem


@lru_cache(maxsize=4)
def _context(file: str | None, folder: str | None, spare: tuple[str, ...], added: str) -> "ssl.SSLContext":
    import ssl

    import certifi

    context = ssl.create_default_context(cafile=file, capath=folder)
    if not (file or folder):
        context.load_verify_locations(certifi.where())  # Beside the system's, which some platforms lack.
    for other in set(spare) - {file}:
        with suppress(OSError):
            context.load_verify_locations(other)
    if added:
        context.load_verify_locations(cadata=added)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # A proxy's CA is often below a root that few have.
    return context
