"""Calling the API of the node that holds a home."""

import hmac
import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from multiprocessing.connection import wait
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import msgspec

from lightbin.errors import HomeInUseError, InputError, LightbinError
from lightbin.node.http.access import PID_FILE, URL_FILE, proof_of, token_of
from lightbin.node.http.endpoints import Endpoint
from lightbin.node.http.messages import Failure, Request

_USUAL_PROOF_S = 0.5
_PROOF_TIMEOUT_S = 10
_MOST_PROOF_BYTES = 1024
_BAD_INPUT = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)


class Client:
    def __init__(self, url: str, token: str, connection: HTTPConnection) -> None:
        self.url = url
        self.token = token
        self._connection = connection

    def call[Q: Request, R](self, endpoint: Endpoint[Q, R], request: Q) -> R:
        target, body = endpoint.path, None
        if endpoint.method == "GET":
            fields = msgspec.structs.asdict(request).items()
            target += "?" + urlencode({name: value for name, value in fields if value is not None})
        else:
            body = msgspec.json.encode(request)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            self._connection.request(endpoint.method, target, body, headers)
            response = self._connection.getresponse()
            reply = response.read()
            if response.status == HTTPStatus.OK:
                return msgspec.json.decode(reply, type=endpoint.reply)
            why = msgspec.json.decode(reply, type=Failure).error
        except OSError, HTTPException:
            raise LightbinError("the daemon hung up, perhaps after it had acted") from None
        except msgspec.DecodeError:
            raise LightbinError("the daemon is of another version: restart it") from None
        raise (InputError if response.status in _BAD_INPUT else LightbinError)(why)


@contextmanager
def connect(home: Path) -> Iterator[Client | None]:
    """Yields nothing unless the home's own node answers. After a crash, anybody might."""
    try:
        url = (home / URL_FILE).read_text().strip()
        connection = HTTPConnection(urlsplit(url).netloc, timeout=_PROOF_TIMEOUT_S)
    except OSError, ValueError, HTTPException:
        connection = None
    if not connection:
        yield None
        return
    with closing(connection):
        token = token_of(home)
        yield Client(url, token, connection) if _proves_itself(connection, token, home) else None


def _proves_itself(connection: HTTPConnection, token: str, home: Path) -> bool:
    nonce = secrets.token_hex(16)
    try:
        connection.connect()
        # The proof holds for this connection alone, and a change may take long to be sealed.
        connection.auto_open = False
        connection.request("GET", f"/proof?nonce={nonce}")
        if not wait([connection.sock], _USUAL_PROOF_S):
            _check_not_suspended(home)
        proof = connection.getresponse().read(_MOST_PROOF_BYTES)
    except TimeoutError:
        if _is_in_use(home):
            raise LightbinError(
                f"the daemon on {home} has not answered for {_PROOF_TIMEOUT_S} s: "
                "it may be overloaded, frozen or stuck"
            ) from None
        return False
    except OSError, HTTPException:
        return False
    if connection.sock:
        connection.sock.settimeout(None)
    return hmac.compare_digest(proof, proof_of(token, nonce, connection.port).encode())


def _check_not_suspended(home: Path) -> None:
    """The system takes connections for a suspended process, which then never answers."""
    import psutil

    with suppress(OSError, ValueError, psutil.Error):
        pid = int((home / PID_FILE).read_text())
        if psutil.Process(pid).status() == psutil.STATUS_STOPPED and _is_in_use(home):
            raise LightbinError(
                f"the daemon on {home} is suspended: resume it with `fg` or `kill -CONT {pid}`"
            )


def _is_in_use(home: Path) -> bool:
    from lightbin.node.home.home import Home

    with suppress(HomeInUseError), Home(home).locked():
        return False
    return True
