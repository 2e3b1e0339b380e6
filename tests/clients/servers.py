"""A production server on loopback, and the commands that people run beside it."""

import atexit
import json
import os
import socket
import subprocess
import threading
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARIES = ROOT / os.environ.get("PICNIC_TEST_BINARIES", "target/debug")
MODULE = BINARIES / "libpicnic_pkcs11.so"
PATIENCE = 120


def run(*command, status=0, **options):
    """Gives both outputs."""
    done = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        timeout=options.pop("timeout", PATIENCE),
        **options,
    )
    output = (done.stdout + done.stderr).decode(errors="replace")
    assert done.returncode == status, output
    return output


def tool(name):
    return subprocess.check_output([ROOT / "scripts/tool", name], text=True).strip()


def reserve_address():
    """It stays bound, without listening, so that only a server that names it can have it."""
    holder = socket.socket()
    atexit.register(holder.close)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return f"127.0.0.1:{holder.getsockname()[1]}"


def replace(path: Path, contents: bytes) -> None:
    """In one step, as the timer that renews a profile does."""
    draft = path.with_name(f"{path.name}.new")
    draft.write_bytes(contents)
    draft.replace(path)


class Server:
    """It keeps its address across restarts."""

    def __init__(self, folder, mode="serve", binaries=BINARIES):
        self.folder, self.mode, self.binaries = folder, mode, binaries
        self.address, self.process, self.flags = reserve_address(), None, []
        self.env = {"PICNICD_DATA_DIR": str(folder / "data"), "PICNIC_SERVER": self.address}
        if mode == "serve":
            self.profile = folder / "data/admin.toml"
            self.env["PICNIC_PROFILE"] = str(self.profile)
            run(
                binaries / "picnicd",
                "init",
                "--server-url",
                f"https://{self.address}",
                env=self.env,
            )

    def __enter__(self):
        self.start()
        if self.mode == "serve":
            self.picnic("identity grant admin --role signer --keys *")
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def start(self):
        command = [self.binaries / "picnicd", self.mode, "--listen", self.address, *self.flags]
        command += ["--metrics-listen", "127.0.0.1:0"]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, env=self.env)
        events = []
        for event in map(json.loads, self.process.stderr):
            events.append(event)
            if event["message"] == "ready":
                self.metrics_address = event["metrics_listen"]
                return threading.Thread(target=self.process.stderr.read, daemon=True).start()
        raise AssertionError(events)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0

    def picnic(self, line, status=0):
        return run(
            self.binaries / "picnic", *line.split(), status=status, env=self.env, cwd=self.folder
        )

    def signer_profile(self, name: str, keys: str) -> Path:
        """Creates an identity that signs with these keys."""
        self.picnic(f"identity create {name} --role signer --keys {keys} --out {name}.toml")
        return self.folder / f"{name}.toml"

    def guard(self, key: str) -> Path:
        """Requires one approval for a key, and returns the approver's profile."""
        name = f"{key}-approver"
        self.picnic(f"identity create {name} --role approver --keys {key} --out {name}.toml")
        self.picnic(f"approval require {key} --approvals 1")
        return self.folder / f"{name}.toml"

    def approve(self, approver: Path, refusal: str) -> None:
        """Approves the request that an error names."""
        request = refusal.split("picnic approval approve ")[1][:16]
        self.picnic(f"--profile {approver} approval approve {request}")

    def metric(self, name, label=""):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        lines = direct.open(f"http://{self.metrics_address}/metrics").read().decode().splitlines()
        return sum(
            float(line.split()[-1]) for line in lines if line.startswith(name) and label in line
        )
