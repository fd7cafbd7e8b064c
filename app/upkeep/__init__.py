"""Keeps the service going: `up`, `maintain`, the audit of runs, and health."""
