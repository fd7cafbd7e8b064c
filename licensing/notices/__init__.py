"""What a notices file needs to know of licences: which files to give, their copyright lines, the standard texts."""
