"""Keeps the SPDX list in the rules topic."""
