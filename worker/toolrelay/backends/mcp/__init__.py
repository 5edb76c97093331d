"""The MCP back end: functions that are tools of an MCP server, over HTTP or standard input and output."""
