"""Turns NuGet's catalog, and packages that someone asks for, into leaf events."""
