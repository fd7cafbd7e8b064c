"""Classifies stored events again, when the rules change."""
