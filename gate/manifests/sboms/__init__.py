"""Software bills of materials, as a check reads them."""
