"""Who may call the API, and how a refusal or failure is told."""

import hmac
import logging
from collections.abc import Callable, Container
from contextlib import suppress
from http import HTTPStatus
from ipaddress import ip_address
from urllib.parse import urlsplit

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from lightbin.errors import InputError, LightbinError
from lightbin.node.http.messages import Failure

log = logging.getLogger("lightbin")

_HEADERS = {
    # Trusted types make the browser refuse any string as markup, should the page ever offer one.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-DNS-Prefetch-Control": "off",
    "Cache-Control": "no-store",
}


def json_response(body: object, status: int = HTTPStatus.OK) -> web.Response:
    content = msgspec.json.encode(body)
    return web.Response(body=content, status=status, content_type="application/json")


async def add_safety_headers(_: web.Request, response: web.StreamResponse) -> None:
    """As a response begins: a stream's are sent before its handler returns."""
    response.headers.update(_HEADERS)


def guard(
    own_host: str,
    token: str | None,
    public_paths: Container[str],
    note_let_in: Callable[[web.Request], None],
) -> Middleware:
    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        response: web.StreamResponse
        try:
            _check_origin(request, own_host)
            if request.path not in public_paths:
                if token:
                    _check_token(request, token)
                note_let_in(request)
            response = await handler(request)
        except web.HTTPException as refusal:
            response = json_response(Failure(refusal.text or refusal.reason), refusal.status)
            for name in ("Allow", "WWW-Authenticate"):
                if name in refusal.headers:
                    response.headers[name] = refusal.headers[name]
        except InputError as error:
            response = json_response(Failure(str(error)), HTTPStatus.BAD_REQUEST)
        except LightbinError as error:
            response = json_response(Failure(str(error)), HTTPStatus.CONFLICT)
        except Exception:
            log.exception("%s %r failed", request.method, request.path)
            failure = Failure("the node failed: see its log")
            response = json_response(failure, HTTPStatus.INTERNAL_SERVER_ERROR)
        return response

    return middleware


def _check_origin(request: web.Request, own_host: str) -> None:
    # With no such header, `request.host` may look this machine's name up, and block.
    host = request.headers.get("Host", "localhost")
    if not _is_own(host, own_host):
        raise web.HTTPForbidden(text="this node does not go by that host name")
    if request.headers.get("Origin") not in (None, f"http://{host}"):
        raise web.HTTPForbidden(text="pages from elsewhere may not call this API")


def _is_own(authority: str, own_host: str) -> bool:
    """A site can point its name at this machine, but an IP address is nobody's name."""
    with suppress(ValueError):
        host = urlsplit(f"//{authority}").hostname or ""
        return host in ("localhost", own_host.lower()) or bool(ip_address(host))
    return False


def _check_token(request: web.Request, token: str) -> None:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if not (scheme.lower() == "bearer" and given.isascii() and hmac.compare_digest(given, token)):
        raise web.HTTPUnauthorized(
            text="send `Authorization: Bearer TOKEN`, with the token in the home's api-token",
            headers={"WWW-Authenticate": "Bearer"},
        )
