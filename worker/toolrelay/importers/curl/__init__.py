"""The importer for curl commands."""
