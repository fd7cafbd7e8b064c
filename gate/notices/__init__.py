"""The third-party notices of a product."""
