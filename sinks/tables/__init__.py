"""The SQL of the sink. Each table is written by one module."""
