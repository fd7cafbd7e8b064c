"""The docs stay true to the code."""

import re
import tomllib

import click
import psycopg

from licensestream.cli.main import COMMANDS, cli
from licensestream.licensing.classifier import Classifier, Declaration, Document
from licensestream.licensing.policy.decisions import Policy
from licensestream.schema.record import Model
from licensestream.schema.topics import Topic
from tests.docs.configuration import DOCS, page

PAGES = [*DOCS.parent.glob("*.md"), *DOCS.glob("*.md")]


def descendants(base):
    return [member for child in base.__subclasses__() for member in (child, *descendants(child))]


def test_every_setting_and_command_is_listed():
    for name in COMMANDS:
        assert cli.get_command(click.Context(cli), name).help
        assert f"`{name}" in (DOCS / "commands.md").read_text()
    text = (DOCS / "configuration.md").read_text()
    assert text == page(), "Run `python -m tests.docs.configuration`."
    groups = [model for model in descendants(Model) if model.__name__.endswith("Settings")]
    assert groups and [name for group in groups for name in group.model_fields if f"`{name.upper()}`" not in text] == []


def test_every_topic_table_and_column_is_listed_and_the_queries_run(database_url):
    assert all(f"| `{topic}`" in (DOCS / "topics.md").read_text() for topic in Topic)
    text = (DOCS / "tables.md").read_text()
    with psycopg.connect(database_url) as db:
        names = db.execute(
            "SELECT CASE WHEN table_name IN ('package_versions', 'spdx_licenses') THEN column_name ELSE table_name END "
            "FROM information_schema.columns WHERE table_schema = 'public'"
        )
        assert {name for (name,) in names if f"`{name}`" not in text} == set()
        [queries] = re.findall(r"```sql\n(.*?)```", text, re.DOTALL)
        db.execute(queries)


def test_every_link_leads_somewhere():
    broken = []
    for source in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", source.read_text()):
            target = source.parent / path if path else source
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor and target.exists() else []
            anchors = {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{source.name}: {path}#{anchor}")
    assert broken == []


def test_every_file_that_a_page_names_exists():
    folders = "|".join(path.name for path in DOCS.parent.iterdir() if (path / "__init__.py").exists())
    named = {path for page in PAGES for path in re.findall(rf"`((?:{folders}|tests)/[\w./]*)`", page.read_text())}
    assert named and [path for path in named if not (DOCS.parent / path).exists()] == []


def test_the_project_would_pass_its_own_gate():
    project = tomllib.loads((DOCS.parent / "pyproject.toml").read_text())["project"]
    [name] = project["license-files"]
    text = Document(origin="declared_file", location=name, text=(DOCS.parent / name).read_text())
    verdict = Classifier.bundled().verdict(Declaration(id=project["name"], version="1.0", licenseFile=name), [text])
    assert verdict.license == project["license"] and Policy().on_merit(verdict).outcome == "allowed"
