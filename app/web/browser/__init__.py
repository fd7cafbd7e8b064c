"""What only a person at a browser needs."""
