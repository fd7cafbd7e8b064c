"""Standard licence texts, and what stands inside and between them."""
