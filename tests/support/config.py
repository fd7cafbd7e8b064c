"""The settings that every test starts from."""

import os
import re
from dataclasses import replace

from licensestream.runtime.config import Config

_OF_A_MANAGER = re.compile(r"(?i)npm_config_|yarn_|pip_.*(index|links)|uv_|poetry_http_|maven_args|virtual_env$")

# Nothing listens on port 1, so a test that forgets its fake catalog reaches nobody.
OFFLINE = {
    "LICENSESTREAM_NUGET_INDEX": "http://127.0.0.1:1/v3/index.json",
    "LICENSESTREAM_NPM_REGISTRY": "http://127.0.0.1:1/npm/",
    "LICENSESTREAM_PYPI_INDEX": "http://127.0.0.1:1/pypi/simple/",
    "LICENSESTREAM_MAVEN_REPOSITORY": "http://127.0.0.1:1/maven/",
    "LICENSESTREAM_SPDX_URL": "http://127.0.0.1:1/licenses.json",
    "LICENSESTREAM_LICENSE_DB_ENDPOINT": "http://127.0.0.1:1",
    "LICENSESTREAM_FOLLOW_URLS": "false",
    # Nor may the developer's own feeds and restored packages answer.
    **dict.fromkeys(("DOTNET_CLI_HOME", "NUGET_PACKAGES", "NUGET_COMMON_APPLICATION_DATA"), os.devnull),
    # Nor their package managers' settings and credentials, nor the environment that runs the tests.
    **dict.fromkeys((name for name in os.environ if _OF_A_MANAGER.match(name)), ""),
    **dict.fromkeys(("npm_config_userconfig", "npm_config_globalconfig", "PIP_CONFIG_FILE", "NETRC"), os.devnull),
    **dict.fromkeys(("UV_CONFIG_FILE", "MAVEN_HOME"), os.devnull),
    "MAVEN_OPTS": f"-Duser.home={os.devnull}",
}


def config(variables=(), **settings):
    return Config(os.environ | OFFLINE | dict(variables)).with_settings(**settings)


def configured(backend, variables=(), **settings):
    """The same servers, under other settings."""
    return replace(backend, config=backend.config.with_variables(dict(variables)).with_settings(**settings))
