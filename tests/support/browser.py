"""Just enough of the DevTools protocol to drive headless Chromium, over a pair of pipes."""

import json
import os
import select
import shutil
import signal
import subprocess
from contextlib import contextmanager
from itertools import count

from daemons import eventually

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1280,1000 --remote-debugging-pipe"
)


class Tab:
    def __init__(self, process):
        self._process, self._ids, self._unread, self._session = process, count(1), b"", {}
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", **target, flatten=True)

    def send(self, method, **params):
        request = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while True:
            while b"\0" not in self._unread:
                assert select.select([self._process.stdout], [], [], 60)[0], "Chromium is silent"
                more = self._process.stdout.read(2**20)
                assert more, "Chromium has quit"
                self._unread += more
            message, self._unread = self._unread.split(b"\0", 1)
            if (reply := json.loads(message)).get("id") == request["id"]:
                assert "error" not in reply, reply
                return reply["result"]

    def value(self, expression):
        reply = self.send("Runtime.evaluate", expression=expression, returnByValue=True)
        return reply["result"].get("value")

    def texts(self, selector):
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.value(f"{found}.filter(e => e.checkVisibility()).map(e => e.textContent)")

    def resize(self, width, height):
        is_phone = width < 600
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": is_phone}
        self.send("Emulation.setDeviceMetricsOverride", **size)

    def press(self, *keys):
        for key in keys:
            text = {"Enter": "\r"}.get(key, key if len(key) == 1 else "")
            code = {"Enter": 13, "Escape": 27, "Tab": 9}.get(key, 0)
            for kind in ("keyDown", "keyUp"):
                event = {"type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code}
                self.send("Input.dispatchKeyEvent", **event)

    def type(self, selector, text):
        """In place of what the field holds."""
        self.click(selector)
        self.value("document.activeElement.select()")
        self.send("Input.insertText", text=text)

    def click(self, selector):
        """With the mouse, so what is hidden or covered is missed."""
        eventually(lambda: self.texts(selector))
        x, y = self.value(
            f"{{ const e = document.querySelector({json.dumps(selector)});"
            "e.scrollIntoView({block: 'center'}); const box = e.getBoundingClientRect();"
            "[box.x + box.width / 2, box.y + box.height / 2] }"
        )
        for kind in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)


@contextmanager
def open_tab(profile):
    flags = [*_FLAGS.split(), f"--user-data-dir={profile}"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", CHROMIUM, *flags]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        try:
            yield Tab(process)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
