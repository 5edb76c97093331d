"""Functions from the tools of an MCP server."""
