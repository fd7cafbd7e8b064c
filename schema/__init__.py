"""Records, topics, package identity and migrations: what every stage agrees on."""
