"""Readers of the JavaScript package managers' files."""
