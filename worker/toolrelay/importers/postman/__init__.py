"""Functions from a Postman collection. Each request is read as the curl command that would send it."""
