"""A real `tfwpl serve` process, on a free port of loopback."""

import contextlib
import http.client
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import ROOT


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


class Server:
    def __init__(self, log, process):
        self.log, self.process = log, process
        self.port = int(wait_for(self._port)[1])

    def _port(self):
        assert self.process.poll() is None, self.log.read_text()
        return re.search(r"Serving http://127\.0\.0\.1:(\d+)", self.log.read_text())

    def ask(self, path, body=None, **headers):
        """The status and the JSON. A body is sent with POST."""
        body = json.dumps(body) if isinstance(body, dict) else body
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        ) as link:
            link.request("GET" if body is None else "POST", path, body, headers)
            reply = link.getresponse()
            assert reply.headers["content-type"] == "application/json"
            return reply.status, json.load(reply)


@contextlib.contextmanager
def serving(*bases):
    command = [sys.executable, "-m", "tfwpl_cli", "serve", *map(str, bases), "--port", "0"]
    with tempfile.NamedTemporaryFile() as log:
        environment = {**os.environ, "PYTHONPATH": str(ROOT)}
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        try:
            yield Server(Path(log.name), process)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()
