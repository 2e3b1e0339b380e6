"""HashiCorp Vault on loopback, as a black box to compare with, and wrk to load it."""

import json
import re
import socket
import ssl
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from servers import cpu_seconds

START_SECONDS = 60
Json = dict[str, Any]


@dataclass
class Vault:
    pid: int
    url: str
    folder: Path
    tls: ssl.SSLContext
    token: str = ""

    def post(self, path: str, body: Json) -> Json:
        request = urllib.request.Request(
            f"{self.url}/v1/{path}", json.dumps(body).encode(), {"X-Vault-Token": self.token}
        )
        direct = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self.tls)
        )
        with direct.open(request, timeout=START_SECONDS) as reply:
            answer: Json = json.loads(reply.read() or "{}")
        return answer

    def cpu_ms(self, path: str, body: Json, callers: int, seconds: int) -> float:
        """The server's CPU time for each such call. All must succeed."""
        script = self.folder / "request.lua"
        script.write_text(
            f'wrk.method = "POST"\nwrk.headers["X-Vault-Token"] = "{self.token}"\n'
            f"wrk.body = [==[{json.dumps(body)}]==]\n"
        )
        load = ["--threads=1", f"--connections={callers}", f"--duration={seconds}s"]
        command = ["wrk", *load, "--timeout=30s", f"--script={script}", f"{self.url}/v1/{path}"]
        before = cpu_seconds(self.pid)
        report = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        used = cpu_seconds(self.pid) - before
        answered = re.search(r"(\d+) requests in", report)
        if not answered or "Non-2xx" in report or "Socket errors" in report:
            sys.exit(f"not every call of Vault succeeded:\n{report}")
        # Those that wrk left unanswered were mostly paid for too.
        return 1e3 * used / (int(answered[1]) + callers)


@contextmanager
def running_vault(folder: Path, identity: Path, ca: Path) -> Iterator[Vault]:
    """An unsealed Vault with TLS, file storage and a file audit device. `identity` is a PEM file
    with its certificate and key."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    listener = {"address": address, "tls_cert_file": str(identity), "tls_key_file": str(identity)}
    settings = {
        "storage": {"file": {"path": str(folder / "storage")}},
        "listener": {"tcp": listener},
        "api_addr": f"https://{address}",
        "disable_mlock": True,
    }
    folder.mkdir()
    (folder / "settings.json").write_text(json.dumps(settings))
    command = ["vault", "server", f"-config={folder / 'settings.json'}", "-log-level=error"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            tls = ssl.create_default_context(cafile=ca)
            vault = Vault(process.pid, f"https://{address}", folder, tls)
            unseal(vault)
            log = {"file_path": str(folder / "audit.log")}
            vault.post("sys/audit/file", {"type": "file", "options": log})
            yield vault
        finally:
            process.terminate()


def unseal(vault: Vault) -> None:
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            made = vault.post("sys/init", {"secret_shares": 1, "secret_threshold": 1})
            break
        except urllib.error.URLError as error:
            if not isinstance(error.reason, ConnectionRefusedError) or time.monotonic() > deadline:
                sys.exit(f"Vault did not start: {error}")
            time.sleep(0.2)
    vault.post("sys/unseal", {"key": made["keys"][0]})
    vault.token = made["root_token"]
