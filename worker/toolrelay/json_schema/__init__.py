"""Work on JSON Schema that knows nothing of functions."""
