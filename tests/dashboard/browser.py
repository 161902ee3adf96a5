"""Headless Chromium, driven through the DevTools protocol on a pair of pipes."""

import json
import os
import select
import shutil
import subprocess
import time
from contextlib import suppress

# Ubuntu allows a sandbox to Google's build and not to others, so that comes first.
NAMES = ("google-chrome", "chromium", "chromium-browser")
PATIENCE_S = 60


def find_chromium():
    return next(filter(None, map(shutil.which, NAMES)), None)


class Browser:
    """One tab. `problems` gathers its exceptions and console errors, `requests` its addresses."""

    def __init__(self, profile):
        flags = [
            "--headless",
            "--disable-gpu",
            "--disable-background-networking",
            "--disable-component-update",
            "--hide-scrollbars",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--remote-debugging-pipe",
            f"--user-data-dir={profile}",
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
        ]
        # Chromium reads commands on descriptor 3 and answers on 4.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh"]
        self._errors = profile / "errors.txt"
        with self._errors.open("wb") as errors:
            self._process = subprocess.Popen(
                [*shell, find_chromium(), *flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                bufsize=0,
            )
        self._unread, self._calls, self._session = b"", 0, {}
        self.problems, self.requests = [], []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        # It ends when its pipe closes.
        self._process.communicate(timeout=PATIENCE_S)

    def call(self, method, **params):
        self._calls += 1
        command = {"id": self._calls, "method": method, "params": params, **self._session}
        # If it has ended, reading will say why.
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps(command).encode() + b"\0")
        while (message := self._receive()).get("id") != self._calls:
            self._note(message.get("method"), message.get("params"))
        assert "error" not in message, message
        return message["result"]

    def open(self, address, width=1366, height=900):
        self.call("Page.navigate", url="about:blank")
        self.problems.clear()
        self.requests.clear()
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.call("Page.navigate", url=address)

    def value(self, script):
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def text(self, selector):
        """What a visitor can read in the matching elements."""
        return self.value(
            f"[...document.querySelectorAll({json.dumps(selector)})]"
            ".filter(e => e.checkVisibility()).map(e => e.innerText ?? e.textContent).join('\\n')"
        )

    def click(self, selector):
        self.value(f"document.querySelector({json.dumps(selector)}).click()")

    def type(self, selector, text):
        self.value(f"document.querySelector({json.dumps(selector)}).focus()")
        self.call("Input.insertText", text=text)

    def set_hidden(self, hidden):
        window = self.call("Browser.getWindowForTarget")["windowId"]
        state = {"windowState": "minimized" if hidden else "normal"}
        self.call("Browser.setWindowBounds", windowId=window, bounds=state)

    def lines(self, figure):
        """The values of each named line in a chart."""
        traces = self.value(f"document.querySelector('{figure} .plot').data")
        return {t["name"]: [y for y in t["y"] if y is not None] for t in traces if "name" in t}

    def wait_for(self, selector, wanted):
        deadline = time.monotonic() + PATIENCE_S
        while wanted not in (text := self.text(selector)):
            assert time.monotonic() < deadline, f"{wanted!r} is not in {text!r}; {self.problems}"
            time.sleep(0.05)

    def _receive(self):
        while b"\0" not in self._unread:
            ready, _, _ = select.select([self._process.stdout], [], [], PATIENCE_S)
            chunk = os.read(ready[0].fileno(), 1 << 20) if ready else b""
            assert chunk, f"{find_chromium()} does not answer:\n{self._errors.read_text()[-4000:]}"
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def _note(self, method, params):
        if method == "Network.requestWillBeSent":
            self.requests.append(params["request"]["url"])
        elif method == "Runtime.exceptionThrown":
            self.problems.append(params["exceptionDetails"])
        elif method == "Log.entryAdded" and params["entry"]["level"] == "error":
            self.problems.append(params["entry"]["text"])
