"""Turns feeds into topics, each with its cursor and its retries."""
