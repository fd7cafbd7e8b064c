"""Keeps the server answering under load."""
