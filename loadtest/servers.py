"""Servers on loopback."""

import json
import os
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

RELEASE = Path(__file__).resolve().parent.parent / "target" / "release"


@dataclass
class Server:
    pid: int
    address: str
    metrics_address: str
    tier: str
    start_seconds: float
    profile: Path | None

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.pid)

    def peak_memory_mib(self) -> float:
        return self.memory_mib("VmHWM")

    def memory_mib(self, field: str = "VmRSS") -> float:
        return memory_mib(self.pid, field)

    def metrics(self) -> dict[str, float]:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.metrics_address}/metrics", timeout=30) as reply:
            lines = [line.rpartition(" ") for line in reply.read().decode().splitlines()]
        return {series: float(value) for series, _, value in lines if not series.startswith("#")}

    def picnic(self, *arguments: str) -> None:
        profile = ["--profile", str(self.profile)] if self.profile else []
        command = [str(RELEASE / "picnic"), "--server", self.address, *profile, *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env={})


@contextmanager
def running_server(
    data: str,
    mode: str,
    program: Path = RELEASE / "picnicd",
    cpus: Sequence[int] = (),
    flags: Sequence[str] = (),
) -> Iterator[Server]:
    """`mode` is dev or serve."""
    profile = Path(data, "admin.toml") if mode == "serve" else None
    if profile and not profile.exists():
        subprocess.run([program, "init", "--data-dir", data], check=True, stdout=subprocess.DEVNULL)
    listeners = ["--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0"]
    command = [*pinned(cpus), str(program), mode, "--data-dir", data, *listeners, *flags]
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
                process.pid,
                event["listen"],
                event["metrics_listen"],
                event["tier"],
                time.monotonic() - start,
                profile,
            )
        finally:
            process.terminate()


def cpu_seconds(pid: int) -> float:
    """What a process has used, in all its threads and in the kernel."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mib(pid: int, field: str = "VmRSS") -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


def pinned(cpus: Sequence[int]) -> list[str]:
    """What starts a command on these CPUs alone."""
    return ["taskset", "--cpu-list", ",".join(map(str, cpus))] if cpus else []


def stolen_seconds() -> float:
    """How long a hypervisor has kept the average CPU from this machine. It shows in every tail."""
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return ticks / os.sysconf("SC_CLK_TCK") / (os.cpu_count() or 1)


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"
