"""Readers of Maven's and Gradle's files."""
