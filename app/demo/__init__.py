"""A sample catalog, served on loopback."""
