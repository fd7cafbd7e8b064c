import os

import pytest

from tests.support.gate import Gate, git, write


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """Writes files to a folder that is also the working one."""
    (folder := tmp_path / "repository").mkdir()
    monkeypatch.chdir(folder)
    return lambda files: write(folder, files)


@pytest.fixture
def gate(nuget, repository, tmp_path):
    for name in ("Acme.Core", "Acme.Grid", "Acme.Log"):
        nuget.push(name, "1.0.0", expression="MIT")
    for name, version in (("Acme.Grid", "2.0.0"), ("Acme.Charts", "1.0.0"), ("Acme.Tools", "1.0.0")):
        nuget.push(name, version, expression="BUSL-1.1")
    return Gate(nuget, tmp_path / "home")


@pytest.fixture
def commit(repository, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    git("init", "--initial-branch", "main")
    repository({".gitignore": "obj\n"})

    def write(files):
        repository(files)
        git("add", "--all")
        git("commit", "--message", "Change")

    return write
