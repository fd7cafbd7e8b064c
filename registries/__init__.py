"""Asks a registry for a release and its licence documents. Nothing here needs Kafka or Postgres."""
