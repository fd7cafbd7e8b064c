"""nuget.config, as NuGet reads it."""

import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.registries.http.client import Login
from licensestream.registries.nuget.config import Configs, NuGetConfig, Overrides
from licensestream.registries.nuget.sources import NUGET_ORG, Source
from licensestream.schema.errors import Refused
from tests.support.gate import nuget_config, write

FEED = "https://registry.example/team/v3/index.json"


def adding(name, location, more=""):
    return (
        f'<configuration><packageSources><add key="{name}" value="{location}"/></packageSources>{more}</configuration>'
    )


@pytest.fixture
def config_of(tmp_path):
    def read(files, overrides=None, only=None, **variables):
        write(tmp_path, files)
        places = {"HOME": str(tmp_path / "home"), "NUGET_COMMON_APPLICATION_DATA": str(tmp_path / "machine")}
        return Configs(places | variables, only).of(tmp_path / "repo/src", overrides)

    return read


def locations(config):
    return {source.name: source.location for source in config.sources}


def test_the_chain_runs_from_the_machine_to_the_project(config_of, tmp_path):
    assert locations(config_of({})) == {"nuget.org": NUGET_ORG}
    files = {
        "machine/NuGet/Config/a.config": adding("machine", FEED),
        "home/.nuget/NuGet/NuGet.Config": adding("team", "far"),
        "repo/NuGet.config": adding("Team", r"..\%WHERE%"),
    }
    assert locations(config_of(files, WHERE="near")) == {"machine": FEED, "Team": str(tmp_path / "near")}
    disabled = '<disabledPackageSources><add key="machine" value="false"/></disabledPackageSources>'
    assert list(locations(config_of({"repo/src/nuget.config": adding("own", FEED, disabled)}))) == ["Team", "own"]
    assert list(locations(config_of({"repo/nuget.config": nuget_config({"a": FEED})}))) == ["a", "own"]


def test_a_project_or_the_user_can_name_the_file_or_the_sources(config_of, tmp_path):
    files = {"repo/nuget.config": adding("a", FEED), "repo/ci.config": adding("ci", FEED)}
    assert list(locations(config_of(files, Overrides(config_file="../ci.config")))) == ["ci"]
    assert list(locations(config_of(files, only=tmp_path / "repo/ci.config"))) == ["ci"]
    assert list(locations(config_of(files, Overrides(sources=(FEED.upper(),))))) == ["a"]
    assert config_of(files, Overrides(more_sources=("x",))).sources[2].location == str(tmp_path / "repo/src/x")


@pytest.mark.parametrize(
    ("name", "expected"), [("Json", "public"), ("corp.web", "a b"), ("CORP.Open.X", "public"), ("Corp.Open.Y", "b")]
)
def test_the_most_exact_pattern_wins(config_of, name, expected):
    mapping = {"public": "* Corp.Open.*", "a": "Corp.*", "b": "corp.* Corp.Open.Y"}
    config = config_of({"repo/nuget.config": nuget_config(dict.fromkeys(mapping, FEED), mapping)})
    assert [source.name for source in config.sources_for(name)] == expected.split()


@given(st.text("ab", max_size=4), st.sets(st.from_regex(r"[ab]{0,3}\*|[ab]{1,3}", fullmatch=True), min_size=1))
def test_a_name_goes_only_to_the_longest_pattern_that_fits_it(name, patterns):
    config = NuGetConfig(tuple(Source(one, FEED) for one in patterns), {one: frozenset([one]) for one in patterns})
    prefixes = sorted((one for one in patterns if one[-1] == "*" and name.startswith(one[:-1])), key=len)
    assert [one.name for one in config.sources_for(name.upper())] == ([name] if name in patterns else prefixes[-1:])


@pytest.mark.parametrize(
    ("variables", "login"),
    [
        ({"TOKEN": "a;b"}, "me:a;b"),
        ({"NuGetPackageSourceCredentials_my feed": "Username=ci;Password=p;ValidAuthenticationTypes=Basic"}, "ci:p"),
    ],
)
def test_credentials_come_from_the_file_or_a_variable(config_of, variables, login):
    stored = '<add key="Username" value="me"/><add key="ClearTextPassword" value="%TOKEN%"/>'
    section = f"<packageSourceCredentials><my_x0020_feed>{stored}</my_x0020_feed></packageSourceCredentials>"
    [source] = config_of({"repo/nuget.config": nuget_config({"my feed": FEED}, more=section)}, **variables).sources
    assert base64.b64decode(source.authorization.split()[1]).decode() == login
    assert "Basic" not in repr(source)


@pytest.mark.parametrize(
    ("variables", "is_given"),
    [
        ({"VSS_NUGET_ACCESSTOKEN": "t", "VSS_NUGET_URI_PREFIXES": "x;https://registry.example/team/"}, True),
        ({"VSS_NUGET_ACCESSTOKEN": "t", "VSS_NUGET_URI_PREFIXES": "https://registry.exam"}, False),
        (
            {
                "VSS_NUGET_EXTERNAL_FEED_ENDPOINTS": json.dumps(
                    {"endpointCredentials": [{"endpoint": FEED, "password": "t"}]}
                )
            },
            True,
        ),
        ({"VSS_NUGET_EXTERNAL_FEED_ENDPOINTS": "{"}, False),
    ],
)
def test_azures_token_goes_only_to_the_feeds_that_it_is_for(config_of, variables, is_given):
    [source] = config_of({"repo/nuget.config": nuget_config({"a": FEED})}, **variables).sources
    assert bool(source.authorization) == is_given


def test_a_login_stays_with_its_own_host():
    login = Login(FEED, "Basic x")
    others = ("http://registry.example/a", "https://registry.example:8443/a", "https://cdn.registry.example/a")
    assert login.headers_for("https://REGISTRY.example/a") and not any(map(login.headers_for, others))
    assert Source("", "https://me:secret@registry.example/a?key=secret").shown == "https://registry.example/a"


@pytest.mark.parametrize("content", ["", "<configuration>", "<other/>"])
def test_a_broken_file_is_an_error_since_it_may_hide_what_is_private(config_of, content):
    with pytest.raises(Refused, match=r"Cannot read .*nuget.config"):
        config_of({"repo/nuget.config": content})
