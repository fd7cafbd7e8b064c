"""Turns the releases of npm, PyPI and Maven into events: on demand, by tracking, and from feeds."""
