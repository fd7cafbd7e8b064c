"""What a sentence that is no part of a standard text says."""
