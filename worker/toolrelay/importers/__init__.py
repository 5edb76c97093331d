"""Makes function files from API descriptions, Postman collections and curl commands."""
