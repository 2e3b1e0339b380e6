"""What TLS and the audit log cost in throughput, and how soon a large store is ready."""

import argparse
import statistics
import tempfile
from pathlib import Path

import ghz
from servers import RELEASE, running_server, verdict

CALLERS, ROUNDS, COUNT, MIN_RATIO = 64, 9, 4000, 0.85
KEYS, STARTS, MAX_START_SECONDS = 100_000, 5, 2.0
ALGORITHM = "picnic3-l1-ds"


def throughput(baseline: Path) -> None:
    with (
        tempfile.TemporaryDirectory() as first,
        tempfile.TemporaryDirectory() as second,
        running_server(first, "dev", baseline) as plain,
        running_server(second, "serve") as secure,
    ):
        for server in (plain, secure):
            create = {"name": "load", "algorithm": ALGORITHM}
            ghz.repeat(server, 1, 1, "KeyService/CreateKey", create)
        secure.picnic("identity", "grant", "admin", "--role", "signer", "--keys", "load")
        rounds = [
            [ghz.repeat(server, CALLERS, COUNT).per_second for server in (plain, secure)]
            for _ in range(ROUNDS)
        ]
    rates = [statistics.median(column) for column in zip(*rounds, strict=True)]
    ratios = sorted(after / before for before, after in rounds)
    ratio = statistics.median(ratios)
    print(
        f"{ALGORITHM} on the {secure.tier} tier, {CALLERS} callers: dev {rates[0]:.0f} a second, "
        f"serve {rates[1]:.0f}; ratio {ratio:.2f}, from {ratios[0]:.2f} to {ratios[-1]:.2f} "
        f"(target {MIN_RATIO}: {verdict(ratio >= MIN_RATIO)})"
    )


def start_up() -> None:
    # Filled in memory, since each key waits for the disk several times.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as data:
        with running_server(data, "serve") as server:
            create = {"name": "key-{{.RequestNumber}}", "algorithm": ALGORITHM}
            ghz.repeat(server, 8, KEYS, "KeyService/CreateKey", create)
        times = []
        for _ in range(STARTS):
            with running_server(data, "serve") as server:
                times.append(server.start_seconds)
                memory = server.peak_memory_mib()
    print(
        f"With {KEYS} keys: ready in {min(times):.2f} to {max(times):.2f} s, in {memory:.0f} MiB "
        f"(target {MAX_START_SECONDS}: {verdict(max(times) < MAX_START_SECONDS)})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--baseline",
        type=Path,
        default=RELEASE / "picnicd",
        help="the picnicd whose dev server is compared; this one's keeps the log too",
    )
    throughput(parser.parse_args().baseline)
    start_up()


if __name__ == "__main__":
    main()
