import pytest

from licensestream.licensing.texts.documents.readable import whole_text
from licensestream.schema.leaves import Document


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Jörg", "latin-1"), ("© Jörg Müller", "cp1252"), ("Größe GmbH", "latin-1"), ("Jörg", "utf-16")],
)
def test_a_short_western_notice_keeps_its_letters(text, encoding):
    assert whole_text(Document.of("package_file", "NOTICE", text.encode(encoding))) == text
