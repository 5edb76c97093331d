"""An MCP server on the official SDK, whose tool does no I/O. `[PORT [--sessions]]`, or standard input and output."""

import sys
from typing import Any

import uvicorn
from mcp.server.mcpserver import MCPServer
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from bench.peers.product_tool import create_product

server = MCPServer("shop", log_level="ERROR")
server.add_tool(create_product, name="createProduct")
app = server.streamable_http_app()


async def with_sessions(scope: Scope, receive: Receive, send: Send) -> None:
    """Refuses the stateless protocol's probe, as an older server does."""
    is_probe = (b"mcp-method", b"server/discover") in scope.get("headers", ())
    await (Response(status_code=400) if is_probe else app)(scope, receive, send)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        server.run()
    else:
        served: Any = with_sessions if "--sessions" in sys.argv else app
        uvicorn.run(served, port=int(sys.argv[1]), log_level="error")
