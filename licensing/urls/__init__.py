"""What a licence URL says by itself."""
