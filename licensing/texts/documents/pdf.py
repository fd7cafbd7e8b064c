"""The text of a PDF."""

import io
import logging

from pypdf import PageObject, PdfReader, apply_configuration

from licensestream.licensing.texts.documents.unreadable import MAX_BYTES, Unreadable

MAX_PAGES = 100
MAX_OPERATIONS = 500_000

logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # It would print a stranger's bytes for each flaw that it mends.


class _TooLong(BaseException):
    """No Exception, which pypdf would swallow inside an embedded form."""


class _Budget:
    """A small file can draw a large form many times over."""

    def __init__(self) -> None:
        self._operations = self._bytes = 0

    def count(self, *_: object) -> None:
        self._operations += 1
        if self._operations > MAX_OPERATIONS:
            raise _TooLong

    def text_of(self, page: PageObject) -> str:
        contents = page.get_contents()
        self._bytes += len(contents.get_data()) if contents is not None else 0
        if self._bytes > MAX_BYTES:
            raise Unreadable(f"is a PDF whose pages are past the limit of {MAX_BYTES:,} bytes")
        text = page.extract_text(visitor_operand_before=self.count)
        if not text.strip() and len(page.images):
            raise Unreadable("is a PDF with a scanned page, which is not read")
        return text


def from_pdf(content: bytes) -> str:
    try:
        with apply_configuration(zlib_maximum_output_length=MAX_BYTES, lzw_maximum_output_length=MAX_BYTES):
            pages = PdfReader(io.BytesIO(content)).pages
            if len(pages) > MAX_PAGES:
                raise Unreadable(f"is past the limit of {MAX_PAGES} pages")
            text = "\n".join(map(_Budget().text_of, pages))
    except _TooLong:
        raise Unreadable(f"is a PDF past the limit of {MAX_OPERATIONS:,} drawing operations") from None
    except Unreadable:
        raise
    except Exception:  # A damaged file makes pypdf raise nearly any kind.
        raise Unreadable(f"is a PDF that is damaged, locked, or unpacks to more than {MAX_BYTES:,} bytes") from None
    return text.encode(errors="replace").decode()
