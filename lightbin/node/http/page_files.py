"""The page's own files. They hold no secret, so they need no token."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from aiohttp import web

_FOLDER = Path(__file__).parent / "page"
_CONTENT_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def page_routes() -> Iterator[web.RouteDef]:
    """A route for each file, so that no path of a caller's reaches the disk."""
    for file in _FOLDER.rglob("*"):
        if kind := _CONTENT_TYPES.get(file.suffix):
            path = file.relative_to(_FOLDER).as_posix().removesuffix("index.html")
            yield web.get(f"/{path}", partial(_send, file.read_bytes(), kind))


async def _send(content: bytes, kind: str, _: web.Request) -> web.Response:
    return web.Response(body=content, content_type=kind, charset="utf-8")
