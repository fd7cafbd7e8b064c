"""The formats, `--check` and templates."""

import hashlib
import json
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from licensestream.gate.notices.rendering import FORMATS
from licensestream.licensing.classifier import REVISION
from licensestream.schema.errors import Refused
from tests.support.seed import MIT

MARKUP = "<script>a()</script> </pre> ![a](https://a.example/b) {{ 7 * 7 }} {% raw %} ${x}\n````\n# Title\n~~~\n"
HOSTILE = f"Copyright 2020 <img src=x> [a](https://a.example) \x1b[2J\n{MARKUP}\x00\x07\x9b\u202e end"
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")


@pytest.fixture
def hostile(ship):
    manifest = {
        "license": "MIT",
        "author": MARKUP,
        "homepage": 'https://a.example/"><img>',
        "repository": "javascript:a",
    }
    files = {"LICENSE": MIT, "<b>\n# NOTICE.txt": HOSTILE, "NOTICE": HOSTILE, "package.json": json.dumps(manifest)}
    ship(expression="MIT", files=files)


def test_a_hostile_text_is_whole_in_json_and_harmless_in_a_terminal(notices, hostile):
    assert notices.only()["texts"]["NOTICE"] == HOSTILE
    for form in FORMATS:
        assert not CONTROL.search(notices.run(".", "--format", form).stdout)
    assert f"{MARKUP}\\x00\\x07\\x9b\\u202e end" in notices.run(".").stdout


@pytest.mark.parametrize("form", ["markdown", "html"])
def test_a_hostile_text_makes_no_markup(notices, hostile, form):
    written = notices.run(".", "--format", form).stdout
    page = LexborHTMLParser(written if form == "html" else MarkdownIt().render(written))
    assert [MARKUP in one.text() for one in page.css("pre")] == [False, True]
    assert (len(page.css("h1")), page.css("script, img")) == (1, [])
    assert len(page.css("a[href^=http], a[href^=java]")) == 1


def test_identical_texts_appear_once_under_all_their_packages(notices, ship):
    for name, text in {"a": MIT, "b": MIT.replace("\n", "\r\n") + "\n", "c": f"Copyright 2020 C\n{MIT}"}.items():
        ship(name, expression="MIT", files={"LICENSE": text})
    written = notices.run(".").stdout
    assert written.count("Permission is hereby granted") == 2
    assert "- a 1.0.0: LICENSE\n- b 1.0.0: LICENSE\n" in written


@pytest.mark.parametrize("name", ["NOTICES", "NOTICES.md", "out/notices.html", "notices.json"])
def test_a_committed_file_is_checked(notices, ship, tmp_path, name):
    def stale():
        return notices.run(".", "--check", name).exit_code

    ship(expression="MIT", files={"LICENSE": MIT})
    assert stale()
    notices.run(".", "-o", name)
    first = (file := Path(name)).read_bytes()
    notices.run(".", "-o", name, LICENSESTREAM_HOME=str(tmp_path / "another"))
    assert (file.read_bytes(), stale()) == (first, False)
    version = notices()["made_with"]["product"].encode()
    file.write_bytes(b"\xef\xbb\xbf" + first.replace(b"\n", b"\r\n").replace(version, b"0.0.9"))
    assert not stale()
    for damaged in (first + b"More", first[1:], first.replace(b"hereby", b"never")):
        file.write_bytes(damaged)
        assert stale()
    file.write_bytes(first)
    ship("log", expression="ISC")
    assert stale()


def test_a_template_of_the_users_own(notices, hostile, repository):
    repository({"own.html": "{% for p in packages %}{{ p.name }}: {{ p.own_copyrights[-1] }}{% endfor %}"})
    assert notices.run(".", "--template", "own.html").stdout.startswith("grid: Copyright 2020 &lt;img src=x&gt;")


@pytest.mark.parametrize(
    ("template", "cause"),
    [("\n{% for %}", "line 2"), ("{{ pakages }}", "'pakages' is undefined"), ("{{ texts.__class__.x }}", "unsafe")],
)
def test_a_bad_template_is_refused(notices, hostile, repository, template, cause):
    repository({"own.j2": template})
    with pytest.raises(Refused, match=f"Cannot use own.j2.*{cause}"):
        notices.run(".", "--template", "own.j2", "-o", "NOTICES")
    assert not Path("NOTICES").exists()


def test_every_report_says_what_made_it(notices, ship, repository, server):
    ship(expression="MIT")
    server.set_spdx(version="9.9")
    repository({"licensestream.toml": (policy := 'unknown = "warn"')})
    digest = hashlib.sha256(policy.encode()).hexdigest()
    made_with = notices()["made_with"]
    assert list(made_with.values())[1:] == [str(REVISION), "9.9", digest]
    runs = [notices.run(".", "--format", form) for form in FORMATS]
    forms = ("table", "json", "csv", "markdown", "sarif", "cyclonedx", "spdx")
    runs += [notices.check(".", "--format", form) for form in forms]
    assert [all(value in run.stdout for value in made_with.values()) for run in runs] == [True] * len(runs)
