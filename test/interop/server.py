"""The same tools on the official SDK or on FastMCP. Prints its port.

Usage: server.py sdk|sdk-2025|fastmcp
"""

import socket
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal
from uuid import UUID

import uvicorn
from pydantic import AnyUrl, BaseModel, Field
from starlette.responses import Response

kind = sys.argv[1]
if kind == "fastmcp":
    from fastmcp import Context, FastMCP as Server
    from fastmcp.exceptions import ToolError
    from fastmcp.utilities.types import Image
else:
    from mcp.server.mcpserver import Context, Image, MCPServer as Server
    from mcp.server.mcpserver.exceptions import ToolError

server = Server("shop")


class Speed(str, Enum):
    slow = "slow"
    fast = "fast"


class Card(BaseModel):
    kind: Literal["card"]
    last4: Annotated[str, Field(pattern=r"^\d{4}$")]


class Transfer(BaseModel):
    kind: Literal["transfer"]
    iban: str


class Part(BaseModel):
    name: str
    parts: list["Part"] = []


class Order(BaseModel):
    id: UUID
    speed: Speed = Speed.slow
    payment: Annotated[Card | Transfer, Field(discriminator="kind")]
    part: Part
    position: tuple[float, float]
    counts: dict[str, int] = {}
    note: str | None = None


class Slot(BaseModel):
    start: datetime
    length: timedelta
    day: date
    at: time


class Sum(BaseModel):
    total: Decimal


@server.tool()
def place(order: Order) -> Order:
    """Nested models, an enum and a tagged union."""
    return order


@server.tool()
def book(start: datetime, length: timedelta) -> Slot:
    """Times without an offset."""
    return Slot(start=start + length, length=length, day=start.date(), at=start.time())


@server.tool()
def add(amounts: list[Decimal]) -> Sum:
    """Exact amounts."""
    return Sum(total=sum(amounts))


@server.tool()
def find(key: int | str, limit: int | None = None) -> list[int | str | None]:
    """A plain union, and a result that is no object."""
    return [key, limit]


@server.tool()
def watch(url: AnyUrl, slot: Annotated[str, Field(pattern=r"^\d+\:\d+$")]) -> None:
    """An escape that JavaScript's patterns do not have, and no result."""


@server.tool()
async def draw(ctx: Context) -> Image:
    """Progress, then an image."""
    await ctx.report_progress(1, 2)
    return Image(data=b"picture", format="png")


@server.tool()
def decline() -> str:
    """Refuses on purpose."""
    raise ToolError("No funds.")


@server.tool()
def crash() -> str:
    """Fails part of the way through."""
    raise ConnectionResetError("The bank hung up.")


@server.prompt()
def brief(topic: str) -> str:
    """A brief."""
    return f"Brief on {topic}."


serve = server.http_app() if kind == "fastmcp" else server.streamable_http_app()


async def app(scope, receive, send):
    is_probe = (b"mcp-method", b"server/discover") in scope.get("headers", [])
    # Refused this, a client falls back to the 2025 handshake and its sessions.
    handler = Response(status_code=400) if is_probe and kind == "sdk-2025" else serve
    await handler(scope, receive, send)


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
