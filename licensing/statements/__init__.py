"""What a release of npm, PyPI or Maven says about its licence, and what that comes to."""
