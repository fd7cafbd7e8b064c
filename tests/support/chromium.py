"""Finds the browser that the tests drive. `python -m tests.support.chromium` installs one if there is none."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

_NAMES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


def find():
    """None leaves it to Playwright's own download."""
    return os.getenv("LICENSESTREAM_TEST_CHROMIUM") or next(filter(None, map(shutil.which, _NAMES)), None)


def _root_on_debian():
    release = Path("/etc/os-release")
    return release.exists() and "ID=debian" in release.read_text().splitlines() and os.geteuid() == 0


def install():
    if _root_on_debian():  # A container, as a rule, which also lacks the libraries that Playwright's download needs.
        print("Installing Debian's chromium for the browser tests")
        quiet = {"env": os.environ | {"DEBIAN_FRONTEND": "noninteractive"}, "stdout": subprocess.DEVNULL, "check": True}
        subprocess.run(["apt-get", "update"], **quiet)
        subprocess.run(["apt-get", "install", "--yes", "--no-install-recommends", "chromium"], **quiet)
    else:
        subprocess.run([sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"], check=True)


if __name__ == "__main__" and not find():
    try:
        install()
    except subprocess.CalledProcessError:
        sys.exit("The browser tests need Chromium or Chrome. Put one on PATH, or in LICENSESTREAM_TEST_CHROMIUM.")
