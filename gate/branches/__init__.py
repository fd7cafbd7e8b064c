"""What a branch adds to its base, or changes."""
