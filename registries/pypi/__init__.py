"""Asks a Python package index."""
