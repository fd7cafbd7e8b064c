"""Clients, topics, offsets and transactions."""
