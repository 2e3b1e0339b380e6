"""How many cached OCSP answers a server gives on one core."""

import argparse
import base64
import os
import re
import socket
import subprocess
import sys
import tempfile
import urllib.parse
import urllib.request
from pathlib import Path

from servers import RELEASE, Server, pinned, running_server, verdict

ALGORITHMS = ("ecdsa-p256", "picnic3-l1-ds")
CERTIFICATES, CONNECTIONS, TARGET = 20, 32, 10_000
GOOD = 'picnic_ocsp_answers_total{result="good"}'

# wrk takes the requests in turn. It calls `init` once it knows the host.
SCRIPT = """
local requests, turn = {}, 0
function init()
  %s
end
function request()
  turn = turn %% #requests + 1
  return requests[turn]
end
"""


def make_requests(server: Server, programs: Path, folder: Path, ca: str) -> list[bytes]:
    """Makes a CA that is named for its algorithm, and a request about each of its certificates."""

    def run(program: str | Path, line: str) -> None:
        command = [program, *line.split()]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    def picnic(line: str) -> None:
        run(programs / "picnic", f"--server {server.address} {line}")

    picnic(f"ca init {ca} --algorithm {ca} --subject CN=Root --out {ca}.pem")
    picnic(f"ca update {ca} --ocsp on")
    picnic(f"key csr demo --subject CN=Leaf --out {ca}.csr")
    requests = []
    for leaf in (f"{ca}-{number}" for number in range(CERTIFICATES)):
        picnic(f"ca issue {ca} --csr {ca}.csr --profile-name client --out {leaf}.pem")
        run("openssl-3.5", f"ocsp -issuer {ca}.pem -cert {leaf}.pem -reqout {leaf}.der")
        requests.append((folder / f"{leaf}.der").read_bytes())
    return requests


def lua_request(method: str, ca: str, request: bytes) -> str:
    if method == "GET":
        path = f"/{ca}.ocsp/{urllib.parse.quote(base64.b64encode(request), safe='')}"
        return f'table.insert(requests, wrk.format("GET", "{path}"))'
    body = "".join(f"\\{byte:03}" for byte in request)
    return f'table.insert(requests, wrk.format("POST", "/{ca}.ocsp", nil, "{body}"))'


def fill_cache(url: str, requests: list[bytes]) -> int:
    """Returns the length of the longest answer."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    lengths = []
    for request in requests:
        with direct.open(url, request, timeout=30) as reply:
            lengths.append(len(reply.read()))
    return max(lengths)


def total(metrics: dict[str, float], name: str) -> float:
    return sum(value for series, value in metrics.items() if series.startswith(name))


def measure(server: Server, wrk: list[str]) -> tuple[float, float]:
    """Requests a second, and the server's CPU seconds for each. All must be good and cached."""
    before, cpu_before = server.metrics(), server.cpu_seconds()
    report = subprocess.run(wrk, check=True, stdout=subprocess.PIPE, text=True).stdout
    used, after = server.cpu_seconds() - cpu_before, server.metrics()
    good, answered, signed = (
        total(after, name) - total(before, name)
        for name in (GOOD, "picnic_ocsp_answers_total", "picnic_signatures_total")
    )
    rate = re.search(r"Requests/sec: +([\d.]+)", report)
    has_errors = "Non-2xx" in report or "Socket errors" in report
    if not rate or has_errors or signed or not 0 < good == answered:
        sys.exit(f"{good:.0f} of {answered:.0f} were good, and {signed:.0f} signed:\n{report}")
    return float(rate[1]), used / good


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=10, help="the length of each run")
    parser.add_argument("--programs", type=Path, default=RELEASE, help="the folder of picnicd")
    options = parser.parse_args()
    programs = options.programs.resolve()
    server_cpu, *other_cpus = sorted(os.sched_getaffinity(0))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    flags = ["--crl-listen", address]
    load = ["--threads=1", f"--connections={CONNECTIONS}", f"--duration={options.seconds}s"]

    print(f"| CA | Answer, bytes | Method | Requests a second | CPU for each, µs | {TARGET:,}/s |")
    print("|---|--:|---|--:|--:|---|")
    with (
        tempfile.TemporaryDirectory() as name,
        running_server(f"{name}/data", "dev", programs / "picnicd", [server_cpu], flags) as server,
    ):
        script = Path(name, "requests.lua")
        wrk = [*pinned(other_cpus), "wrk", *load, f"--script={script}", f"http://{address}"]
        for ca in ALGORITHMS:
            requests = make_requests(server, programs, Path(name), ca)
            length = fill_cache(f"http://{address}/{ca}.ocsp", requests)
            for method in ("GET", "POST"):
                lines = (lua_request(method, ca, request) for request in requests)
                script.write_text(SCRIPT % "\n  ".join(lines))
                rate, cpu = measure(server, wrk)
                figures = f"{rate:,.0f} | {1e6 * cpu:.0f} | {verdict(rate >= TARGET)}"
                print(f"| `{ca}` | {length:,} | {method} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
