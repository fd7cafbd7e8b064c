"""What the registries of npm, PyPI and Maven share."""
