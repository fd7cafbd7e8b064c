"""Verdicts on named packages: from the index, which fetches what it lacks, or from a server."""
