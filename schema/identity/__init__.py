"""When two packages or versions are the same, and which version comes first."""
