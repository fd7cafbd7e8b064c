"""A document as a person would read it."""

import codecs
import io
import re
import zipfile
import zlib
from contextlib import suppress

from licensestream.licensing.texts.documents.unreadable import MAX_BYTES, Unreadable
from licensestream.schema.leaves import Document

MAX_CHARACTERS = 1_000_000
MAX_TAGS = 20_000  # An HTML parser's time grows with the square of the nesting.
MAX_RTF_GROUPS = 100_000
_MAX_MARKDOWN = 100_000  # Longer Markdown is read as plain text, which it nearly is.
_MAX_NOTICE = 1000

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1251", "gb18030"]
_BLOCKS = "p div li dt dd tr pre blockquote h1 h2 h3 h4 h5 h6 hr ul ol dl table section article main header footer"
_UNSEEN = "head script style noscript template svg nav button select iframe"
_INLINE = (
    "html body title meta link base a abbr aside b big br center cite code col colgroup details em figcaption figure "
    "font form i img input ins del kbd label mark option picture s small source span strong sub summary sup tbody td "
    "tfoot th thead time tt u var address caption path g"
)
# `<name of author>` and `<not for resale>` are text, which a parser would swallow as tags.
_TAGS = "|".join(f"{_BLOCKS} {_UNSEEN} {_INLINE}".split())
_NO_TAG = re.compile(rf"<(?![!?]|/?(?:{_TAGS}|\w+[:-]\w[\w-]*)(?:\s+[\w:-]+\s*=|\s*/?>))", re.IGNORECASE)
_HTML = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|!--|(?:html|head|body|meta|div|p|pre|h1|h2)[\s>])", re.I)
_PAGE = re.compile(rb"<(?:!doctype html|html)", re.IGNORECASE)
_INVISIBLE = re.compile("[\x00\x1a\xad\u200b-\u200f\u2060\ufeff]")


def _western(content: bytes) -> str | None:
    """A short text is too little to guess from. Lone high bytes among ASCII letters are accents, not halves of CJK."""
    if len(content) > 200 or re.search(rb"\x00|[\x80-\xff]{3}|[\x81\x8d\x8f\x90\x9d]", content):
        return None
    is_latin = len(re.findall(rb"[A-Za-z]", content)) > 2 * len(re.findall(rb"[\x80-\xff]", content))
    return content.decode("cp1252") if is_latin and not re.search(rb"(?<![A-Za-z])[\x80-\xff]{2}", content) else None


def _decode(content: bytes) -> str:
    from charset_normalizer import from_bytes

    best = from_bytes(content, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    return str(best) if best else content.decode(errors="replace")


def _from_html(html: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    html = _NO_TAG.sub("&lt;", html)
    if html.count("<") > MAX_TAGS:
        raise Unreadable(f"is past the limit of {MAX_TAGS:,} tags")
    page = LexborHTMLParser(html)
    page.strip_tags(_UNSEEN.split())
    for link in reversed(page.css("header a, footer a")):
        link.decompose()
    if len(page.text()) < _MAX_NOTICE:  # In a short notice, the link may be all that names the licence.
        for link in page.css("a[href^=http]"):
            if (address := link.attributes["href"] or "") not in link.text():
                link.insert_after(f" ({address})")
    for tags, gap in ((_BLOCKS, "\n\n"), ("br", "\n"), ("td th", " ")):
        for node in page.css(",".join(tags.split())):
            node.insert_after(gap)
            if tags is _BLOCKS:
                node.insert_before(gap)
    return re.sub(r"\n\s*\n", "\n\n", page.text()).strip()


def _from_word(content: bytes) -> str:
    from defusedxml.ElementTree import fromstring

    with (
        suppress(zipfile.BadZipFile, zlib.error, KeyError, SyntaxError, ValueError, RuntimeError, EOFError, OSError),
        zipfile.ZipFile(io.BytesIO(content)) as archive,
    ):
        if archive.getinfo("word/document.xml").compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            nodes = fromstring(archive.open("word/document.xml").read(MAX_BYTES)).iter()
            gaps = {"p": "\n\n", "br": "\n", "tab": " "}
            return "".join(gaps.get(node.tag.rpartition("}")[2]) or node.text or "" for node in nodes)
    raise Unreadable(f"is an archive, but no Word document within the limit of {MAX_BYTES:,} bytes")


def markup_by_name(document: Document) -> str | None:
    extension = re.split("[?#]", document.location)[0].rpartition(".")[2].lower()
    return {"md": "markdown", "markdown": "markdown", "htm": "html", "html": "html"}.get(extension)


def _convert(document: Document) -> str:
    if document.content.startswith(b"PK\x03\x04"):
        return _from_word(document.content)
    if document.content.startswith(b"%PDF-"):
        from licensestream.licensing.texts.documents.pdf import from_pdf

        return from_pdf(document.content)
    if document.content.startswith(b"\xd0\xcf\x11\xe0"):
        raise Unreadable("is an old Word document, which is not read")
    text = document.text if document.text and "\x00" not in document.text else _decode(document.content)
    text = _INVISIBLE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    if text.lstrip().startswith("{\\rtf"):
        from striprtf.striprtf import rtf_to_text

        if text.count("{") > MAX_RTF_GROUPS:
            raise Unreadable(f"is past the limit of {MAX_RTF_GROUPS:,} RTF groups")
        try:
            text = rtf_to_text(text, errors="replace")  # type: ignore[no-untyped-call]
        except (ValueError, LookupError, TypeError, OverflowError):
            raise Unreadable("is damaged RTF") from None
        return str(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # RTF counts in UTF-16 units.
    markup = markup_by_name(document)
    if markup == "markdown" and len(text) <= _MAX_MARKDOWN and "<html" not in text[:500].lower():
        from markdown_it import MarkdownIt

        return _from_html(MarkdownIt().render(text))
    return _from_html(text) if _HTML.match(text) or (markup == "html" and "</" in text) else text


def plain_text(document: Document) -> str:
    """The text without its markup. Raises Unreadable."""
    if len(document.content) > MAX_BYTES:
        raise Unreadable(f"is past the limit of {MAX_BYTES:,} bytes")
    text = _INVISIBLE.sub("", _convert(document))
    if len(text) > MAX_CHARACTERS:
        raise Unreadable(f"is past the limit of {MAX_CHARACTERS:,} characters")
    return text


def whole_text(document: Document) -> str:
    """As its author wrote it, Markdown included. Only what is no text to begin with is converted. Raises Unreadable."""
    start = document.content[:500].removeprefix(codecs.BOM_UTF8).lstrip()
    is_page = (
        markup_by_name(document) == "html" or _PAGE.match(start) or (document.origin == "url" and start[:1] == b"<")
    )
    if is_page or start.startswith((b"PK\x03\x04", b"%PDF-", b"\xd0\xcf\x11\xe0", b"{\\rtf")):
        return plain_text(document)
    text = document.text if document.text is not None and "\x00" not in document.text else None
    text = text or _western(document.content) or _decode(document.content)
    return text.lstrip("\ufeff").rstrip("\x00\x1a").replace("\r\n", "\n").replace("\r", "\n")


def readable_text(document: Document) -> str:
    """The text that the classifier judges, for display. Where there is none, a sentence says why."""
    try:
        return plain_text(document)
    except Unreadable as error:
        return document.text or f"The document {error}."
