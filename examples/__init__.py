"""A regular package, or the `examples` that lib4sbom installs would hide it from the tests."""
