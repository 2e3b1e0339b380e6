"""Loads a fresh server with ghz on loopback, and compares its cost with the library's own."""

import argparse
import base64
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

RELEASE = Path(__file__).resolve().parent.parent / "target" / "release"
CPU_CALLERS, MAX_CPU_RATIO = 32, 1.3
MEMORY_CALLERS, MAX_MEMORY_MIB = 64, 100
ROUNDS = 5
MAX_RUN_SECONDS = 600


@dataclass
class Server:
    pid: int
    address: str
    tier: str

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_memory_mib(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024


@dataclass
class Load:
    per_second: float
    median_ms: float
    p99_ms: float
    server_cpu_ms: float


@contextmanager
def running_server() -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as data:
        listeners = ["--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0"]
        command = [str(RELEASE / "picnicd"), "dev", "--data-dir", data, *listeners]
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
                yield Server(process.pid, event["listen"], event["tier"])
            finally:
                process.terminate()


def run_ghz(server: Server, callers: int, count: int) -> Load:
    request = {"key": "load", "message": base64.b64encode(bytes(32)).decode()}
    command = ["ghz", "--insecure", "--format=json", "--call=picnic.v1.SignerService/Sign"]
    command += [f"--concurrency={callers}", f"--total={count}"]
    command += [f"--data={json.dumps(request)}", server.address]
    before = server.cpu_seconds()
    result = subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=MAX_RUN_SECONDS)
    report = json.loads(result.stdout)
    cpu_seconds = server.cpu_seconds() - before
    if report["statusCodeDistribution"] != {"OK": count}:
        sys.exit(f"not every call succeeded: {report['statusCodeDistribution']}")
    latency = {row["percentage"]: row["latency"] / 1e6 for row in report["latencyDistribution"]}
    return Load(report["rps"], latency[50], latency[99], 1e3 * cpu_seconds / count)


def library_cpu_ms(algorithm: str, count: int) -> float:
    """The difference of two runs, so that start-up and the self-test do not count."""

    def cpu_seconds(signatures: int) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([RELEASE / "examples" / "sign_loop", algorithm, str(signatures)], check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return 1e3 * (cpu_seconds(1 + count) - cpu_seconds(1)) / count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algorithm", default="picnic3-l1-ds")
    parser.add_argument("--count", type=int, default=2000, help="signatures in each run")
    arguments = parser.parse_args()
    algorithm: str = arguments.algorithm
    count: int = arguments.count
    if count < 200:
        parser.error("--count must be at least 200, for a 99th percentile")

    with running_server() as server:
        create = ["--server", server.address, "key", "create", "load", "--algorithm", algorithm]
        subprocess.run([RELEASE / "picnic", *create], check=True, stdout=subprocess.DEVNULL)
        print(f"{algorithm} on the {server.tier} tier; ghz shares the {os.cpu_count()} CPUs\n")
        print("| Callers | Signatures a second | Median, ms | 99th, ms | Server CPU, ms each |")
        print("|--:|--:|--:|--:|--:|")
        for callers in (1, 8, CPU_CALLERS, MEMORY_CALLERS):
            load = run_ghz(server, callers, count)
            print(
                f"| {callers} | {load.per_second:.0f} | {load.median_ms:.1f} "
                f"| {load.p99_ms:.1f} | {load.server_cpu_ms:.2f} |"
            )
        memory = server.peak_memory_mib()
        ratio = statistics.median(
            run_ghz(server, CPU_CALLERS, count).server_cpu_ms / library_cpu_ms(algorithm, count)
            for _ in range(ROUNDS)
        )

    print(
        f"\nServer CPU over the library's, {CPU_CALLERS} callers: {ratio:.2f} "
        f"(target {MAX_CPU_RATIO}: {'met' if ratio <= MAX_CPU_RATIO else 'MISSED'})"
        f"\nPeak memory, up to {MEMORY_CALLERS} callers: {memory:.0f} MiB "
        f"(target {MAX_MEMORY_MIB}: {'met' if memory < MAX_MEMORY_MIB else 'MISSED'})"
    )


if __name__ == "__main__":
    main()
