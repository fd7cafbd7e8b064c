"""Standard licence texts, and what was inserted into them."""
