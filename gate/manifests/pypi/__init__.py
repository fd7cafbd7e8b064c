"""Readers of the Python package managers' files."""
