import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.licensing.classifier import Declaration
from licensestream.licensing.compare import direction
from licensestream.schema.leaves import MissingDocument
from tests.licensing.samples import AGPL_NOTICE, EULA, MIT, classifier, read

PENDING = MissingDocument(origin="declared_file", location="L", state="pending", detail="it answered 404")


def finding(terms):
    if terms is PENDING:
        return classifier().classify(Declaration(id="A", version="1", licenseFile="L"), missing=[PENDING])
    if terms.startswith("http"):
        return classifier().classify(Declaration(id="A", version="1", licenseUrl=terms))
    return read(terms) if "\n" in terms else classifier().expression(terms)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("Apache-2.0", EULA, "tighter"),
        (MIT, EULA, "tighter"),
        (EULA, "MIT", "looser"),
        ("MIT", f"{AGPL_NOTICE}\nA commercial license is also available.", "tighter"),
        ("Apache-2.0", "https://acme.example/license", "tighter"),
        ("GPL-3.0-only", "LGPL-3.0-only", "looser"),
        ("MIT", "Apache-2.0", "different"),
        ("MIT", "MIT OR Apache-2.0", "looser"),
        ("GPL-2.0-only", "GPL-2.0-or-later", "different"),
        (EULA, f"{EULA}It is for non-commercial use.", "tighter"),
        (EULA, EULA.replace("Acme", "Contoso"), "different"),
        (MIT, MIT.replace("2021", "2026"), None),
        (MIT, "mit", None),
        ("MIT OR ISC", "(ISC OR MIT)", None),
        ("GPL-2.0", "GPL-2.0-only", None),
        ("https://opensource.org/licenses/MIT", "MIT", None),
        ("https://www.gnu.org/licenses/gpl-3.0.html", "GPL-3.0-or-later", None),
        (f"{AGPL_NOTICE}\nA commercial license is also available.", "AGPL-3.0-or-later", None),
        (EULA, "Acme Terms\n\nAcme Software Ltd lets you run it. You must not decompile it.", None),
        ("https://go.microsoft.com/fwlink/?LinkId=329770", "MICROSOFT SOFTWARE LICENSE TERMS\nACME TOOLS", None),
        ("MIT", PENDING, None),
        ("https://acme.example/license", "MIT", None),
    ],
    ids=range(22),
)
def test_direction(before, after, expected):
    assert direction(finding(before), finding(after)) == expected


TERMS = st.sampled_from(["MIT", "ISC", "MPL-2.0", "GPL-3.0-only", "CC0-1.0", "BUSL-1.1", "CC-BY-NC-4.0"])
EXPRESSIONS = TERMS | st.tuples(TERMS, st.sampled_from([" OR ", " AND "]), TERMS).map("".join)


@given(EXPRESSIONS, EXPRESSIONS)
def test_the_way_back_is_the_opposite(one, other):
    opposite = {"tighter": "looser", "looser": "tighter", "different": "different", None: None}
    assert direction(finding(other), finding(one)) == opposite[direction(finding(one), finding(other))]
