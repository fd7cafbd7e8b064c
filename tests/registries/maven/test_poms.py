from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.registries.maven.poms import MAX_PARENTS, Coordinates, Pom, described


def licences(*names):
    return f"<licenses>{''.join(f'<license><name>{name}</name></license>' for name in names)}</licenses>"


def parent(artifact, version="1"):
    return f"<parent><groupId>g</groupId><artifactId>{artifact}</artifactId><version>{version}</version></parent>"


def properties(**values):
    return f"<properties>{''.join(f'<{key}>{value}</{key}>' for key, value in values.items())}</properties>"


def moved(artifact):
    relocation = f"<relocation><artifactId>{artifact}</artifactId></relocation>"
    return f"<distributionManagement>{relocation}</distributionManagement>"


def read(**bodies):
    """The names, the POM that they come from, and what was not read, for `g:a:1`."""

    def source(at):
        known = at.artifact in bodies and at.version == "1"
        return Pom.parse(f"<project>{bodies[at.artifact]}</project>".encode()) if known else None

    statement = described(Coordinates.of("g:a", "1"), source).statement
    return [one.name for one in statement.licenses], statement.inherited_from, statement.unread


def test_the_nearest_list_is_taken_whole_and_no_further_parent_is_needed():
    assert read(a=parent("b"), b=parent("c") + licences("X", "Y"), c="<broken") == (["X", "Y"], "g:b:1", None)


def test_an_empty_entry_stops_inheritance():
    assert read(a=parent("b") + "<licenses><license/></licenses>", b=licences("MIT")) == ([], None, None)


def test_a_childs_property_wins_in_its_parents_licence():
    base = licences("${kind} of ${project.artifactId} ${pom.parent.version}") + properties(kind="MIT", own="Paid")
    child = parent("b", "${revision}") + properties(kind="${own} terms", revision="1")
    assert read(a=child, b=base) == (["Paid terms of a 1"], "g:b:1", None)


def test_a_relocation_takes_the_licence_of_what_a_build_gets():
    assert read(a=licences("MIT") + moved("b"), b=licences("Paid")) == (["Paid"], "g:b:1", None)
    assert read(a=licences("MIT") + moved("a")) == (["MIT"], None, None)


@pytest.mark.parametrize(
    ("bodies", "unread"),
    [
        ({"a": parent("b")}, "its parent POM g:b:1 is not in the repository"),
        ({"a": parent("b"), "b": "<"}, "its parent POM g:b:1 cannot be read: it is not valid XML"),
        ({"a": parent("b", "[1,2)")}, "named by a range"),
        ({"a": parent("b"), "b": parent("a")}, "its own ancestor"),
        ({"a" * n: parent("a" * (n + 1)) for n in range(1, MAX_PARENTS + 5)}, "limit of 32 parent POMs"),
        ({"a": licences("MIT", "${x}")}, "the property x, which no POM sets"),
        ({"a": licences("${x}") + properties(x="${x}")}, "the property x"),
        ({"a": licences("${x}") + parent("b")}, "g:b:1 is not in the repository"),
        ({"a": licences("${p0}") + properties(**{f"p{n}": 9 * f"${{p{n + 1}}}" for n in range(20)})}, "past the limit"),
        ({"a": licences("MIT") + moved("b")}, "g:b:1 is not in the repository"),
        ({"a": moved("b"), "b": moved("a")}, "limit of 8 relocations"),
    ],
)
def test_what_cannot_be_resolved_is_said(bodies, unread):
    assert unread in read(**bodies)[2]


@pytest.mark.parametrize(
    "content",
    [
        f'\n <?xml version="1.0"?><project xmlns="http://maven.apache.org/POM/4.0.0">{licences("Bø")}</project>'.encode(),
        f'<?xml version="1.0" encoding="UTF-16"?><project>{licences("Bø")}</project>'.encode("utf-16"),
        f"<project xsi:schemaLocation='x'><Xlint:all/>{licences(' B&oslash; ')}</project> junk".encode("utf-8-sig"),
        f'<!DOCTYPE project [<!ENTITY o "&#248;">]><project>{licences("B&o;")}</project>'.encode(),
        f"<project><name>Ø</name>{licences('B<b>&#248;</b>')}</project>".encode("latin-1"),
        "<project><licenses><license>Bø</license></licenses></project>".encode(),
    ],
)
def test_poms_as_they_are_published(content):
    assert Pom.parse(content).licenses == (("Bø", ""),)


@pytest.mark.parametrize(
    "text",
    [
        "<project>",
        "<settings/>",
        "<project>" + "<a>" * 200,
        '<!DOCTYPE project [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><project>&b;</project>',
        '<!DOCTYPE project [<!ENTITY a SYSTEM "terms.txt">]><project>&a;</project>',
    ],
)
def test_what_is_no_pom_is_a_value_error(text):
    with pytest.raises(ValueError):
        Pom.parse(text.encode())


@given(st.lists(st.lists(st.text("ab<&é", min_size=1), max_size=2, unique=True), min_size=1, max_size=5))
def test_a_chain_gives_its_first_list(lists):
    bodies = {
        "a" * depth: licences(*map(escape, names)) + parent("a" * (depth + 1)) * (depth < len(lists))
        for depth, names in enumerate(lists, 1)
    }
    assert read(**bodies)[::2] == (next(filter(None, lists), []), None)


@given(st.dictionaries(st.sampled_from("xyz"), st.lists(st.sampled_from(["${x}", "${y}", "${z}", "T"]), max_size=4)))
def test_a_name_is_filled_in_whole_or_reported(values):
    names, _, unread = read(a=licences("L${x}") + properties(**{key: "".join(one) for key, one in values.items()}))
    assert bool(unread) == (not names or "${" in names[0])
