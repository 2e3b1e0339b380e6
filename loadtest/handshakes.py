"""Full TLS handshakes a second through nginx, with Picnic keys on the server beside an ECDSA key
in a file, and whether memory stays flat over many of them."""

import argparse
import os
import re
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from servers import RELEASE, Server, cpu_seconds, memory_mib, running_server, verdict

LOCAL = "ecdsa-p256"
ALGORITHMS = [LOCAL, "picnic3-l1-ds", "picnic-l1-full", "picnic-l1-fs", "picnic3-l3-ds"]
CLIENTS, ROUNDS, SECONDS = 4, 5, 3
SOAKED, MAX_GROWTH_MIB, MAX_SOAK_SECONDS = "picnic3-l1-ds", 1.0, 3600
OPENSSL_CONFIGURATION = """
openssl_conf = init
[init]
providers = providers
[providers]
default = builtin
picnic = picnic
[builtin]
activate = 1
[picnic]
module = {module}
profile = {profile}
server = {server}
activate = 1
"""
NGINX_CONFIGURATION = """
daemon off;
{user}
worker_processes 2;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    uwsgi_temp_path temp;
    scgi_temp_path temp;
    ssl_protocols TLSv1.3;
    ssl_session_tickets off;
    {sites}
}}
"""


@dataclass
class Site:
    algorithm: str
    address: str
    root: Path

    def client(self, seconds: int) -> subprocess.Popen[str]:
        """Makes one new connection after another, and verifies the chain of each."""
        flags = ["-connect", self.address, "-new", "-verify", "1", "-CAfile", str(self.root)]
        command = ["openssl-3.5", "s_time", *flags, "-time", str(seconds)]
        output = subprocess.DEVNULL if seconds == MAX_SOAK_SECONDS else subprocess.PIPE
        return subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL, text=True)

    def answers(self) -> bool:
        command = ["newer-curl", "-q", "--silent", "--noproxy", "*", "--cacert", str(self.root)]
        return subprocess.run([*command, f"https://{self.address}/"]).returncode == 0


def free_address() -> str:
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{holder.getsockname()[1]}"


def new_site(server: Server, folder: Path, algorithm: str) -> tuple[Site, str]:
    """Returns its block of nginx's configuration too. Its root has the same algorithm."""
    root, request, certificate = (folder / f"{algorithm}.{kind}" for kind in ("ca", "csr", "crt"))
    ca = f"{algorithm}-root"
    server.picnic("ca", "init", ca, "--algorithm", algorithm, "--subject=CN=Root", f"--out={root}")
    command = ["openssl-3.5", "req", "-new", "-quiet", "-subj", "/CN=site", "-out", str(request)]
    command += ["-addext", "subjectAltName=IP:127.0.0.1"]
    if algorithm == LOCAL:
        key = str(folder / "local.key")
        command += ["-newkey", "ec", "-pkeyopt", "group:P-256", "-noenc", "-keyout", key]
    else:
        server.picnic("key", "create", algorithm, "--algorithm", algorithm)
        key = f"store:picnic:{algorithm}"
        command += ["-key", f"picnic:{algorithm}"]
    subprocess.run(command, check=True)
    server.picnic(
        "ca", "issue", ca, f"--csr={request}", "--profile-name=server", f"--out={certificate}"
    )
    site = Site(algorithm, free_address(), root)
    files = f"ssl_certificate {certificate}; ssl_certificate_key {key};"
    return site, f"server {{ listen {site.address} ssl; {files} return 204; }}"


@contextmanager
def running_nginx(server: Server, folder: Path) -> Iterator[tuple[list[Site], list[int]]]:
    """Gives the sites, and the workers' process IDs."""
    module = RELEASE / "libpicnic_openssl.so"
    settings = {"module": module, "profile": server.profile, "server": server.address}
    (folder / "openssl.cnf").write_text(OPENSSL_CONFIGURATION.format(**settings))
    os.environ["OPENSSL_CONF"] = str(folder / "openssl.cnf")
    sites, blocks = zip(*(new_site(server, folder, name) for name in ALGORITHMS), strict=True)
    user = "user nobody nogroup;" if os.geteuid() == 0 else ""
    text = NGINX_CONFIGURATION.format(user=user, sites="\n".join(blocks))
    (folder / "nginx.conf").write_text(text)
    command = ["newer-nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as nginx:
        try:
            deadline = time.monotonic() + 30
            while not all(site.answers() for site in sites):
                if time.monotonic() > deadline or nginx.poll() is not None:
                    sys.exit("nginx does not serve every site")
            workers = subprocess.check_output(["pgrep", "--parent", str(nginx.pid)]).split()
            yield list(sites), [int(worker) for worker in workers]
        finally:
            nginx.terminate()


def signatures(server: Server) -> int:
    series = server.metrics().items()
    return int(sum(count for name, count in series if name.startswith("picnic_signatures_total")))


def one_round(server: Server, workers: list[int], site: Site) -> list[float]:
    """Handshakes a second, and the CPU milliseconds for each in nginx, picnicd and the client."""

    def used() -> list[float]:
        clients = resource.getrusage(resource.RUSAGE_CHILDREN)
        nginx = sum(map(cpu_seconds, workers))
        return [nginx, server.cpu_seconds(), clients.ru_utime + clients.ru_stime]

    before, signed, start = used(), signatures(server), time.monotonic()
    reports = [client.communicate()[0] for client in [site.client(SECONDS) for _ in range(CLIENTS)]]
    elapsed = time.monotonic() - start
    counts = [re.search(r"(\d+) connections in \d+ real", report) for report in reports]
    count = sum(int(found[1]) for found in counts if found)
    if None in counts or signatures(server) - signed != (0 if site.algorithm == LOCAL else count):
        sys.exit(f"not every handshake with {site.algorithm} was a full one")
    costs = [1e3 * (now - then) / count for then, now in zip(before, used(), strict=True)]
    return [count / elapsed, *costs]


def compare(server: Server, workers: list[int], sites: list[Site]) -> None:
    rounds = [[one_round(server, workers, site) for site in sites] for _ in range(ROUNDS)]
    print("| Key | Handshakes a second | nginx, ms | picnicd, ms | Client, ms |")
    print("|---|--:|--:|--:|--:|")
    for site, results in zip(sites, zip(*rounds, strict=True), strict=True):
        rate, *costs = (statistics.median(column) for column in zip(*results, strict=True))
        rates = sorted(result[0] for result in results)
        cells = " | ".join(f"{cost:.2f}" for cost in costs)
        print(f"| {site.algorithm} | {rate:.0f} ({rates[0]:.0f} to {rates[-1]:.0f}) | {cells} |")


def soak(server: Server, workers: list[int], site: Site, total: int) -> None:
    """Compares each process's memory after a tenth of the handshakes, and after all."""
    first, clients = signatures(server), [site.client(MAX_SOAK_SECONDS) for _ in range(CLIENTS)]
    processes = {f"nginx worker {number}": pid for number, pid in enumerate(workers, 1)}
    processes |= {"picnicd": server.pid, "a client": clients[0].pid}
    sizes = []
    try:
        for goal in (total // 10, total):
            while signatures(server) - first < goal:
                if any(client.poll() is not None for client in clients):
                    sys.exit("a client stopped early")
                time.sleep(1)
            sizes.append([memory_mib(pid) for pid in processes.values()])
    finally:
        for client in clients:
            client.kill()
            client.wait()
    print(f"\nMemory after {total // 10} and {total} handshakes with {site.algorithm}:")
    for name, early, late in zip(processes, *sizes, strict=True):
        is_flat = verdict(late - early < MAX_GROWTH_MIB)
        print(f"{name}: {early:.1f} and {late:.1f} MiB (under {MAX_GROWTH_MIB} more: {is_flat})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--handshakes", type=int, default=100_000, help="for the test of memory")
    total = parser.parse_args().handshakes
    with (
        tempfile.TemporaryDirectory() as folder,
        running_server(f"{folder}/data", "serve") as server,
    ):
        server.picnic("identity", "grant", "admin", "--role", "signer", "--keys", "*")
        with running_nginx(server, Path(folder)) as (sites, workers):
            compare(server, workers, sites)
            soak(server, workers, sites[ALGORITHMS.index(SOAKED)], total)


if __name__ == "__main__":
    main()
