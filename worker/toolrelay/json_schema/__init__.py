"""JSON Schema work that knows nothing of functions, providers or OpenAPI documents."""
