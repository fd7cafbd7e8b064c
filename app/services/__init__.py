"""Kafka and PostgreSQL as child processes, for when no servers are configured."""
