"""Manifests in, reports out. Nothing here needs Kafka or Postgres."""
