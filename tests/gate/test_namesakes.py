"""One name in two ecosystems is two packages."""

import json
from datetime import timedelta

import pytest

from licensestream.gate.checking import check_manifests
from licensestream.gate.formats.render import render
from licensestream.gate.manifests.read import read_manifest
from licensestream.gate.report import today
from licensestream.gate.starter import starter
from licensestream.licensing.findings import from_expression
from licensestream.licensing.policy.decisions import spdx
from licensestream.licensing.policy.parsing import parse_policy
from licensestream.schema.identity.purls import parse_purl
from licensestream.schema.verdicts import Verdict

NAMESAKES = ["pkg:nuget/Grid@2.0.0", "pkg:npm/grid@2.0.0", "pkg:pypi/grid@2.0.0"]


class Restricted:
    def verdicts(self, purls, private=()):
        return [Verdict.of(parse_purl(purl), from_expression(spdx(), "BUSL-1.1")) for purl in purls]


def check(purls, policy):
    components = [{"type": "library", "name": "grid", "purl": purl} for purl in purls]
    bom = json.dumps({"bomFormat": "CycloneDX", "specVersion": "1.6", "components": components})
    return check_manifests(Restricted(), [read_manifest("bom", bom.encode())], parse_policy(policy), nearest=False)


def exception(package, versions="*"):
    return f'[[exceptions]]\npackage = "{package}"\nversions = "{versions}"\nreason = "Paid."\nexpires = 2999-01-01\n'


def passing(report):
    return sorted(entry.ecosystem for entry in report.entries if entry.allowed)


@pytest.mark.parametrize("purls", [NAMESAKES, [purl.partition("@")[0] for purl in NAMESAKES]], ids=["exact", "loose"])
@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        (exception("grid"), ["nuget"]),
        (exception("gr*"), ["nuget"]),
        (exception("pkg:nuget/GRID"), ["nuget"]),
        (exception("pkg:npm/grid"), ["npm"]),
        (exception("PKG:PyPI/*"), ["pypi"]),
        (exception("pkg:cargo/grid"), []),
        (exception("*"), ["npm", "nuget", "pypi"]),
        ('ignore = ["pkg:npm/gr*"]', ["npm"]),
        ('ignore = ["gr*"]', ["npm", "nuget", "pypi"]),
    ],
)
def test_a_policy_excuses_only_the_ecosystem_that_it_names(purls, policy, expected):
    assert passing(check(purls, policy)) == expected


@pytest.mark.parametrize(
    ("package", "versions", "purl", "passed"),
    [
        ("pkg:pypi/Acme.Grid", "*", "pkg:pypi/acme_grid@2.0", True),
        ("pkg:pypi/grid", "[1.0,2.0)", "pkg:pypi/grid@1.5.post1", True),
        ("pkg:pypi/grid", "[1.0,2.0]", "pkg:pypi/grid@2.0.post1", False),
        ("pkg:maven/org.acme:grid", "[1.0,2.0]", "pkg:maven/org.acme/grid@2.0-sp1", False),
        ("pkg:npm/%401st/grid", "2.0.0", "pkg:npm/%401st/grid@2.0.0", True),
        ("pkg:npm/grid", "[1.0,2.0)", "pkg:npm/grid@1.*", False),
        ("@acme/grid", "2.0.0", "pkg:npm/%40acme/grid@2.0.0", True),
        ("grid", "*", None, True),
    ],
)
def test_names_and_ranges_follow_the_packages_own_rules(package, versions, purl, passed):
    assert check([purl], exception(package, versions)).passed is passed


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (exception("pkg:npm"), "is no purl"),
        (exception("pkg:npm/grid@2.0.0"), "holds a version"),
        (exception("pkg:pypi/grid", "[2.0,1.0]"), "holds no version"),
        ('ignore = ["pkg:npm/grid@2.0.0"]', "no pattern of names"),
        ('private = ["pkg:npm/grid"]', "no pattern of names"),
    ],
)
def test_a_purl_that_would_match_nothing_is_refused(policy, cause):
    with pytest.raises(ValueError, match=cause):
        parse_policy(policy)


def test_the_report_says_how_to_name_the_namesake():
    [entry] = json.loads(render(check(["pkg:npm/grid@2.0.0"], exception("Grid")), "json"))["packages"]
    assert (
        'The exception for Grid is for another ecosystem. One for this package would say "pkg:npm/grid"' in entry["why"]
    )


@pytest.mark.parametrize("accepted", [*NAMESAKES, "pkg:npm/grid", "pkg:npm/%40a/g%5Br%5D%2520id@2.0.0%2B7"])
def test_an_accepted_failure_excuses_itself_alone(accepted):
    policy = starter([], check([accepted], "").entries, today() + timedelta(days=30))
    report = check([accepted, "pkg:cargo/grid@2.0.0", "pkg:cargo/grid"], policy)
    assert passing(report) == [parse_purl(accepted).ecosystem.name]
