"""A report as a software bill of materials."""
