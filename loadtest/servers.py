"""Servers on loopback, and ghz against them."""

import base64
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import nan
from pathlib import Path

RELEASE = Path(__file__).resolve().parent.parent / "target" / "release"
MAX_RUN_SECONDS = 900
SIGN = {"key": "load", "message": base64.b64encode(bytes(32)).decode()}


@dataclass
class Server:
    pid: int
    address: str
    tier: str
    start_seconds: float
    profile: Path | None

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_memory_mib(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    def picnic(self, *arguments: str) -> None:
        profile = ["--profile", str(self.profile)] if self.profile else []
        command = [str(RELEASE / "picnic"), "--server", self.address, *profile, *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env={})


@dataclass
class Load:
    per_second: float
    median_ms: float
    p99_ms: float
    server_cpu_ms: float


@contextmanager
def running_server(data: str, mode: str, program: Path = RELEASE / "picnicd") -> Iterator[Server]:
    """`mode` is dev or serve."""
    profile = Path(data, "admin.toml") if mode == "serve" else None
    if profile and not profile.exists():
        subprocess.run([program, "init", "--data-dir", data], check=True, stdout=subprocess.DEVNULL)
    listeners = ["--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0"]
    command = [str(program), mode, "--data-dir", data, *listeners]
    start = time.monotonic()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env={}) as process:
        try:
            assert process.stderr is not None
            for event in map(json.loads, process.stderr):
                if event["message"] == "ready":
                    break
                if event["level"] == "ERROR":
                    print(event["message"], file=sys.stderr)
            else:
                sys.exit("the server did not start")
            threading.Thread(target=process.stderr.read, daemon=True).start()
            yield Server(
                process.pid, event["listen"], event["tier"], time.monotonic() - start, profile
            )
        finally:
            process.terminate()


def run_ghz(
    server: Server,
    callers: int,
    count: int,
    call: str = "SignerService/Sign",
    request: dict[str, str] = SIGN,
) -> Load:
    security = [f"--{flag}={server.profile}" for flag in ("cacert", "cert", "key")]
    command = ["ghz", *(security if server.profile else ["--insecure"]), "--format=json"]
    command += [f"--call=picnic.v1.{call}", f"--concurrency={callers}", f"--total={count}"]
    command += [f"--data={json.dumps(request)}", server.address]
    before = server.cpu_seconds()
    result = subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=MAX_RUN_SECONDS)
    report = json.loads(result.stdout)
    cpu_seconds = server.cpu_seconds() - before
    if report["statusCodeDistribution"] != {"OK": count}:
        sys.exit(f"not every call succeeded: {report['statusCodeDistribution']}")
    latency = {row["percentage"]: row["latency"] / 1e6 for row in report["latencyDistribution"]}
    return Load(
        report["rps"], latency.get(50, nan), latency.get(99, nan), 1e3 * cpu_seconds / count
    )


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"
