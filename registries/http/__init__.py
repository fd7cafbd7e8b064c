"""Clients for configured servers and for strangers' links, and archives read by ranges."""
