"""Readers of lock files, project files and SBOMs."""
