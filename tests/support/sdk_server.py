"""A server on the official MCP SDK. Run as a program, it serves standard input and output."""

from contextlib import suppress

from mcp import MCPError
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ListRootsRequest, ListRootsResult, ToolAnnotations
from pydantic import BaseModel

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(20)


class Line(BaseModel):
    item: str
    count: int = 1


class Consent(BaseModel):
    agrees: bool


def order(lines: list[Line], note: str | None = None) -> dict[str, int]:
    """Place an order."""
    return {"items": sum(line.count for line in lines)}


def greet(name: str) -> str:
    return f"Hello, {name}"


def chart() -> list:
    return ["Sales in May", Image(data=PNG, format="png")]


def refund() -> str:
    raise ToolError("No such order")


async def ask(ctx: Context) -> str:
    """Asks on the call's own stream, and then on the one that belongs to no call."""
    answer = await ctx.elicit("Sure?", Consent)
    with suppress(MCPError):
        await ctx.session.send_request(ListRootsRequest(), ListRootsResult)
        return "not declined"
    return answer.action


def make_server():
    server = MCPServer("shop", log_level="CRITICAL")
    server.add_tool(greet, annotations=ToolAnnotations(read_only_hint=True))
    for tool in (order, chart, refund, ask):
        server.add_tool(tool)
    return server


if __name__ == "__main__":
    make_server().run()
