"""Probes that a program or a table answers."""

import asyncio
import json
import os
import re
import shlex
import shutil
import signal
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from lightbin.cli.peer.answers import opinion_in
from lightbin.errors import InputError, LightbinError
from lightbin.node.http.messages import Opinion, Scale
from lightbin.protocol.names import canonical

_MOST_OUTPUT_BYTES = 1024
_REAPING_S = 2
_POLL_S = 0.1
_WEB_LINK = re.compile(r"https?://[^\s\x00-\x1f]+", re.IGNORECASE | re.ASCII)


class ProbeError(LightbinError):
    """The probe is spent, and the daemon goes on."""


class CommandProbe:
    """A stranger chose the name, so it is never an argument, and no shell reads it."""

    def __init__(self, command: str, scale: Scale, timeout_s: float, *, by_status: bool) -> None:
        try:
            self._words = shlex.split(command)
        except ValueError as error:
            raise InputError(f"--command: {error}") from None
        if not (self._words and shutil.which(self._words[0])):
            raise InputError(f"--command: {command!r} names no program that can be run")
        if by_status and scale:
            raise InputError("--exit-status cannot give a rating, and this group has a scale")
        self._scale = scale
        self._timeout_s = timeout_s
        self._by_status = by_status

    async def probe(self, name: str, details: Mapping[str, str]) -> Opinion:
        if "\0" in name or name.splitlines() != [name]:
            # The program would see another name, or several.
            return None
        try:
            status, output = await self._run(name, details)
            if status not in ((0, 1) if self._by_status else (0,)):
                raise ProbeError(f"the command ended with status {status}")
            answer = output.decode(errors="replace").strip()
            return status == 0 if self._by_status else opinion_in(answer, self._scale)
        except TimeoutError:
            raise ProbeError(f"the command took over {self._timeout_s:g} s") from None
        except (OSError, InputError) as error:
            raise ProbeError(f"the command gave no answer: {error}") from None

    async def _run(self, name: str, details: Mapping[str, str]) -> tuple[int, bytes]:
        starting = asyncio.ensure_future(
            asyncio.create_subprocess_exec(
                *self._words,
                stdin=PIPE,
                stdout=asyncio.subprocess.DEVNULL if self._by_status else PIPE,
                env=os.environ | _environment_for(name, details),
                start_new_session=True,
            )
        )
        try:
            async with asyncio.timeout(self._timeout_s):
                return await _exchange(await asyncio.shield(starting), name)
        finally:
            await _end_with_its_children(await starting)


class TableProbe:
    """The file is read again when it changes, so it can grow with the group's objects."""

    def __init__(self, path: Path, read: Callable[[], Mapping[str, Opinion]]) -> None:
        self._path = path
        self._read = read
        self._changed_at = path.stat().st_mtime_ns
        self._opinions = self._by_normal_form()

    def probe(self, name: str) -> Opinion:
        try:
            if (changed_at := self._path.stat().st_mtime_ns) != self._changed_at:
                self._opinions, self._changed_at = self._by_normal_form(), changed_at
        except (OSError, InputError) as error:
            raise ProbeError(str(error)) from None
        return self._opinions.get(canonical(name))

    def _by_normal_form(self) -> dict[str, Opinion]:
        return {canonical(name): opinion for name, opinion in self._read().items()}


def _environment_for(name: str, details: Mapping[str, str]) -> dict[str, str]:
    url = details.get("url", "")
    return {
        "LIGHTBIN_OBJECT": name,
        "LIGHTBIN_TITLE": details.get("title", "").replace("\0", ""),
        # Given to `curl`, anything else could read a local file or pass for an option.
        "LIGHTBIN_URL": url if _WEB_LINK.fullmatch(url) else "",
        "LIGHTBIN_DETAILS": json.dumps(details),
    }


async def _exchange(process: Process, name: str) -> tuple[int, bytes]:
    assert process.stdin
    process.stdin.write(f"{name}\n".encode())
    process.stdin.close()
    output = b""
    # A child that it leaves running may hold its output open, so the end of that is no sign.
    while process.stdout:
        status = process.returncode
        try:
            async with asyncio.timeout(_POLL_S):
                more = await process.stdout.read(_MOST_OUTPUT_BYTES)
        except TimeoutError:
            if status is None:
                continue
            return status, output
        if not more:
            break
        if len(output := output + more) > _MOST_OUTPUT_BYTES:
            raise ProbeError("the command printed far more than an answer")
    return await process.wait(), output


async def _end_with_its_children(process: Process) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    with suppress(TimeoutError):
        async with asyncio.timeout(_REAPING_S):
            while process.stdout and await process.stdout.read(2**16):
                pass
            await process.wait()
