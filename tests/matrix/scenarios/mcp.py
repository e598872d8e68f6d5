"""An MCP client and its server, with the SDK's own tracing or FastMCP's. There is no model call.

In `plain` a tool, a resource and a prompt are used. In `refused` each fails, and quotes what it was given.
"""

import asyncio
from urllib.parse import quote

from mcp import MCPError

import otel_capture
from tests.matrix import conversation as said
from tests.matrix.scenarios import CAPTURE, OPTIONS, export_over_otlp, perform

if OPTIONS.get("fastmcp"):
    from fastmcp import Client
    from fastmcp import FastMCP as Server
else:
    from mcp import Client
    from mcp.server import MCPServer as Server

server = Server("shop")


def answer(note: str) -> str:
    if said.REFUSED in note:
        raise MCPError(-32602, f"Invalid note: {note}")
    return said.TURNS[-1][0]


@server.tool(description=said.TOOL_DESCRIPTION)
def find_order(number: int, note: str) -> str:
    return answer(note)


@server.resource("orders://search/{note}")
def search(note: str) -> str:
    return answer(note)


@server.prompt()
def greeting(note: str) -> str:
    return answer(note)


async def play(act: str, url: str) -> None:
    note = said.question(act, url)
    async with Client(server) as client:
        outcomes = await asyncio.gather(
            client.call_tool(said.TOOL_NAME, {"number": said.ORDER_NUMBER, "note": note}),
            client.read_resource(f"orders://search/{quote(note, safe='')}"),
            client.get_prompt("greeting", {"note": note}),
            return_exceptions=True,
        )
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome


export_over_otlp()
if CAPTURE:
    otel_capture.install()

perform({"mcp": lambda act, url: asyncio.run(play(act, url))})
