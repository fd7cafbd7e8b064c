"""Reads a licence text: `cutting` makes typed segments of it, and `composing` makes a verdict of those alone."""
