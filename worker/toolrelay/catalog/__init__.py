"""Function files: finding, reading, validating and reloading them."""
