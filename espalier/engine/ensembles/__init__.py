"""Many trees from the one grower."""
