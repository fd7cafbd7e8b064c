"""A user's policy: its file, and what it lets through."""
