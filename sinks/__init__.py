"""From topics to Postgres, and from the outbox to the changes topic."""
