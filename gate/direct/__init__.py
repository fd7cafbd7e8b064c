"""Answers with no server of ours: from package folders, a company's feeds, and the registry itself."""
