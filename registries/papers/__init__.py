"""The papers of a package: its licence and notice files, and what its metadata says of its origin."""
