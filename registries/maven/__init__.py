"""Asks a Maven repository."""
