"""The build gate."""
