"""The commands of those who want answers."""
