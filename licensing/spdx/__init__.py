"""The SPDX list, its expressions, and the flags of its licences."""
