"""Asks an npm registry."""
