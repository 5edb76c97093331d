"""The functions as an MCP server, on the client and the official SDK."""
