"""How the time and memory of a CRL grow with its entries."""

import secrets
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from servers import running_server

SIZES, ROUNDS = (0, 10_000, 30_000, 100_000), 5


def make_old_ca(folder: Path, size: int) -> None:
    """OpenSSL's CA, with `size` revocations, since revoking them one by one would take an hour."""
    entry = "R\t491231000000Z\t260101000000Z,superseded\t4{}\tunknown\t/CN=a\n"
    lines = (entry.format(secrets.token_hex(16)[1:].upper()) for _ in range(size))
    (folder / "index").write_text("".join(lines))
    (folder / "ca.cnf").write_text("[ca]\ndefault_ca=own\n[own]\ndatabase=index\n")
    for line in (
        "req -x509 -newkey ec -pkeyopt group:P-256 -noenc -keyout old.key"
        " -subj /CN=Old -out old.pem",
        "ca -config ca.cnf -cert old.pem -keyfile old.key -md sha256"
        " -gencrl -crldays 1 -out old.crl",
    ):
        subprocess.run(["openssl-3.5", *line.split()], cwd=folder, check=True, capture_output=True)


def main() -> None:
    print("| Entries | CRL, MB | Signed and delivered, ms | The server's peak memory, MiB |")
    print("|--:|--:|--:|--:|")
    for size in SIZES:
        with tempfile.TemporaryDirectory() as name:
            folder, times = Path(name), []
            make_old_ca(folder, size)
            with running_server(f"{name}/data", "dev") as server:
                files = [f"--private-key={name}/old.key", f"--cert={name}/old.pem"]
                server.picnic("ca", "import", "old", *files, f"--crl={name}/old.crl")
            with running_server(f"{name}/data", "dev") as server:
                for _ in range(ROUNDS):
                    start = time.monotonic()
                    server.picnic(
                        "ca", "crl", "old", "--renew", "--format=der", f"--out={name}/new"
                    )
                    times.append(1e3 * (time.monotonic() - start))
                megabytes, memory = (folder / "new").stat().st_size / 1e6, server.peak_memory_mib()
            print(f"| {size:,} | {megabytes:.1f} | {statistics.median(times):.0f} | {memory:.0f} |")


if __name__ == "__main__":
    main()
