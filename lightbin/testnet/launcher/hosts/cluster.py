"""Links to the workers of a Dask cluster.

No port is opened for them. The launcher dials each worker's own, with the cluster's TLS credentials
if it has any, and names a handler that it has just installed there under a random name, for one
use. Bytes are then relayed both ways. The host runs on a thread of the worker, so it ends with the
worker as it does with the connection.
"""

import asyncio
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from lightbin.errors import InputError, LightbinError
from lightbin.testnet.launcher.hosts.link import HostLink
from lightbin.testnet.launcher.hosts.remote import RemoteLink, serve
from lightbin.testnet.workers import code_hash, dask_client
from lightbin.wording import counted

if TYPE_CHECKING:
    from distributed import Client

_CHUNK_BYTES = 2**18


@dataclass(frozen=True)
class Cluster:
    scheduler: str
    workers: list[str]

    @classmethod
    def at(cls, scheduler: str) -> Self:
        """With the workers that it has now, which must all run this very code."""
        with dask_client(scheduler) as client:
            hashes = client.run(code_hash, on_error="return")
        for worker, found in hashes.items():
            if found != code_hash():
                why = f" ({found!r})" if isinstance(found, Exception) else ""
                raise InputError(
                    f"the worker {worker} does not run this version of lightbin{why}: "
                    "install it there, and restart the worker"
                )
        return cls(scheduler, sorted(hashes))

    def __str__(self) -> str:
        return f"a cluster of {counted(len(self.workers), 'worker')}"

    @contextmanager
    def open_links(self, most: int) -> Iterator[list[HostLink]]:
        with dask_client(self.scheduler) as client, ExitStack() as stack:
            yield [
                stack.enter_context(closing(_open_link(client, worker)))
                for worker in self.workers[:most]
            ]


def _open_link(client: Client, worker: str) -> RemoteLink:
    from distributed.comm.core import connect

    async def dial(end: socket.socket) -> None:
        comm = await connect(worker, **client.connection_args)
        await comm.write({"op": secret, "reply": False})
        assert client.loop
        client.loop.add_callback(_relay, comm, end)

    secret = secrets.token_hex()
    ours, theirs = socket.socketpair()
    try:
        client.run(_await_launcher, secret, workers=[worker])
        client.sync(dial, theirs)
    except OSError as error:
        ours.close()
        theirs.close()
        raise LightbinError(f"cannot reach the worker {worker}: {error}") from None
    return RemoteLink(worker, ours)


def _await_launcher(secret: str, dask_worker: Any) -> None:
    """Dask evaluates these annotations, and passes the worker by that name."""

    async def handle(comm: Any) -> None:
        del dask_worker.handlers[secret]
        ours, theirs = socket.socketpair()
        place = dask_worker.ip, dask_worker.local_directory
        threading.Thread(target=serve, args=[theirs, *place], daemon=True).start()
        await _relay(comm, ours)

    dask_worker.handlers[secret] = handle


async def _relay(comm: Any, end: socket.socket) -> None:
    """An empty message stands for the end of one direction."""
    reader, writer = await asyncio.open_connection(sock=end)

    async def send() -> None:
        while data := await reader.read(_CHUNK_BYTES):
            await comm.write(data)
        await comm.write(b"")

    async def receive() -> None:
        # It never waits for room, so two ends that both write cannot block each other.
        while data := await comm.read():
            writer.write(data)
        writer.write_eof()

    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(send())
            tasks.create_task(receive())
    except* OSError:
        pass  # Each side learns of it as its socket closes.
    finally:
        writer.transport.abort()
        comm.abort()
