"""What an ACME order costs with few orders on record, and with many."""

import argparse
import socket
import sqlite3
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from servers import RELEASE, Server, running_server, verdict

CLIENT = RELEASE.parent / "go" / "orders"
ROUNDS, ORDERS_IN_A_ROUND = 7, 200
# What counts as flat, since rounds differ by some per cent.
MOST_GROWTH = 1.15


@dataclass
class Site:
    server: Server
    client: "subprocess.Popen[str]"
    data: Path

    def order(self, count: int) -> tuple[float, float]:
        """The server's CPU seconds for each order, and the orders a second."""
        assert self.client.stdin and self.client.stdout
        before = self.server.cpu_seconds()
        print(count, file=self.client.stdin, flush=True)
        seconds = float(self.client.stdout.readline())
        return (self.server.cpu_seconds() - before) / count, count / seconds

    def orders_on_record(self) -> int:
        query = "SELECT count(*) FROM expiring WHERE name LIKE 'order/%'"
        with closing(sqlite3.connect(self.data / "certificates.db")) as database:
            return int(database.execute(query).fetchone()[0])


def free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return str(free.getsockname()[1])


@contextmanager
def running_site(data: Path) -> Iterator[Site]:
    listen, port = f"127.0.0.1:{free_port()}", free_port()
    flags = ["--https-listen", listen, "--acme-allow", "127.0.0.1", "--acme-http-port", port]
    with running_server(
        str(data), "serve", flags=[*flags, "--acme-rate-multiplier=1000"]
    ) as server:
        server.picnic("ca", "init", "web", "--algorithm=ecdsa-p256", "--subject=CN=Web")
        server.picnic(
            "acme", "enable", "web", "--profile-name=server", "--permit=127.0.0.1", "--open"
        )
        directory = f"-directory=https://{listen}/acme/web/directory"
        command = [str(CLIENT), directory, f"-ca={data}/tls/ca.pem", f"-port={port}"]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env={}) as client:
            yield Site(server, client, data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--orders", type=int, default=100_000, help="the larger number on record")
    sizes = (1000, parser.parse_args().orders)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        sites = [stack.enter_context(running_site(Path(folder, name))) for name in ("few", "many")]
        for site, size in zip(sites, sizes, strict=True):
            site.order(size)
        on_record = [site.orders_on_record() for site in sites]
        # The two take turns, so that both meet the same noise.
        rounds = [[site.order(ORDERS_IN_A_ROUND) for site in sites] for _ in range(ROUNDS)]
        print("| Orders on record | Server CPU for each, ms | Orders a second | Memory, MiB |")
        print("|--:|--:|--:|--:|")
        costs = []
        for site, count, results in zip(sites, on_record, zip(*rounds, strict=True), strict=True):
            cpu, rate = (median(column) for column in zip(*results, strict=True))
            print(f"| {count:,} | {1e3 * cpu:.2f} | {rate:,.0f} | {site.server.memory_mib():.0f} |")
            costs.append(cpu)
    growth = costs[1] / costs[0]
    print(f"The cost grew {growth:.2f} times: {verdict(growth <= MOST_GROWTH)}")


if __name__ == "__main__":
    main()
