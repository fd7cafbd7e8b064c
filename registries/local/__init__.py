"""What this machine knows of npm, PyPI and Maven: the package managers' settings, and installed packages."""
