"""Running ghz against a server, and reading what it saw."""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from math import nan
from pathlib import Path
from typing import Any

from servers import Server, pinned

MAX_RUN_SECONDS = 900
Settings = dict[str, Any]


@dataclass
class Call:
    start: float
    end: float
    status: str
    error: str


@dataclass
class Load:
    """The calls of a run, or of a part of one. Times are in seconds from its first call."""

    calls: list[Call]
    seconds: float
    server_cpu_seconds: float = nan

    @property
    def statuses(self) -> Counter[str]:
        return Counter(call.status for call in self.calls)

    @property
    def offered(self) -> float:
        return len(self.calls) / self.seconds

    @property
    def per_second(self) -> float:
        return self.statuses["OK"] / self.seconds

    @property
    def server_cpu_ms(self) -> float:
        return 1e3 * self.server_cpu_seconds / max(1, self.statuses["OK"])

    def latency_ms(self, quantile: float) -> float:
        """Of the calls that succeeded."""
        times = sorted(call.end - call.start for call in self.calls if call.status == "OK")
        return 1e3 * times[int(quantile * len(times))] if times else nan

    def ending_between(self, start: float, end: float) -> "Load":
        return Load([call for call in self.calls if start <= call.end < end], end - start)

    def without_failures(self) -> "Load":
        for call in self.calls:
            if call.status != "OK":
                sys.exit(f"not every call succeeded: {dict(self.statuses)}; first: {call.error}")
        return self


def scenario(name: str) -> Settings:
    settings: Settings = json.loads(
        Path(__file__).with_name("scenarios").joinpath(f"{name}.json").read_text()
    )
    return settings


def run(server: Server, settings: Settings, cpus: Sequence[int] = ()) -> Load:
    settings = settings | {"host": server.address, "format": "json", "insecure": not server.profile}
    if server.profile:
        settings |= dict.fromkeys(("cacert", "cert", "key"), str(server.profile))
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(settings, file)
        file.flush()
        before = server.cpu_seconds()
        command = [*pinned(cpus), "ghz", "--config", file.name]
        result = subprocess.run(
            command, check=True, stdout=subprocess.PIPE, timeout=MAX_RUN_SECONDS
        )
    cpu_seconds, calls = server.cpu_seconds() - before, []
    for detail in json.loads(result.stdout)["details"]:
        end = datetime.fromisoformat(detail["timestamp"]).timestamp()
        calls.append(Call(end - detail["latency"] / 1e9, end, detail["status"], detail["error"]))
    origin = min(call.start for call in calls)
    calls = [replace(call, start=call.start - origin, end=call.end - origin) for call in calls]
    return Load(calls, max(call.end for call in calls), cpu_seconds)


def repeat(
    server: Server,
    callers: int,
    count: int,
    call: str = "SignerService/Sign",
    request: Settings | None = None,
) -> Load:
    """So many calls, all of which must succeed. By default they sign with the key `load`."""
    data = request or scenario("capacity")["data"] | {"key": "load"}
    settings = {"call": f"picnic.v1.{call}", "concurrency": callers, "total": count, "data": data}
    return run(server, settings).without_failures()
