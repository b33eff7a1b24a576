"""Drives headless Chromium through its DevTools pipe."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

# Chromium reads commands from descriptor 3 and answers on 4. It can resolve no name.
LAUNCH = """exec chromium --headless --no-sandbox --disable-gpu --no-first-run \
    --disable-dev-shm-usage --disable-background-networking --disable-component-update \
    --host-resolver-rules='MAP * ~NOTFOUND' --remote-debugging-pipe --user-data-dir="$1" \
    about:blank 3<&0 4>&1 </dev/null >/dev/null 2>&1"""
SCREEN = {"width": 1366, "height": 768, "deviceScaleFactor": 1, "mobile": False}


class Tab:
    """One tab with a laptop's screen."""

    def __init__(self, commands: IO[bytes], answers: IO[bytes]) -> None:
        self.commands, self.answers, self.sent = commands, answers, 0
        self.unread = b""
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call("Emulation.setDeviceMetricsOverride", **SCREEN)
        self.call("Page.enable")

    def receive(self) -> Any:
        while b"\0" not in self.unread:
            if not (more := os.read(self.answers.fileno(), 1 << 20)):
                sys.exit("Chromium does not answer; scripts/setup.sh installs it")
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method: str, **params: Any) -> Any:
        self.sent += 1
        command = {"id": self.sent, "method": method, "params": params, **self.session}
        self.commands.write(json.dumps(command).encode() + b"\0")
        self.commands.flush()
        while (message := self.receive()).get("id") != self.sent:
            pass
        if "error" in message or "exceptionDetails" in message["result"]:
            sys.exit(f"{method} failed: {message}")
        return message["result"]

    def open(self, page: Path) -> None:
        self.call("Page.navigate", url=page.as_uri())
        while self.receive().get("params", {}).get("frame", {}).get("url") != page.as_uri():
            pass

    def evaluate(self, script: str) -> Any:
        answer = self.call(
            "Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True
        )
        return answer["result"].get("value")


@contextmanager
def new_tab(profile: Path) -> Iterator[Tab]:
    """A tab in a browser of its own, which is ended with all its processes."""
    with subprocess.Popen(
        ["sh", "-c", LAUNCH, "sh", profile],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "TMPDIR": str(profile.parent)},
        start_new_session=True,
    ) as browser:
        try:
            assert browser.stdin and browser.stdout
            yield Tab(browser.stdin, browser.stdout)
        finally:
            os.killpg(browser.pid, signal.SIGKILL)
