"""The server's CPU time for each call, beside the bare libraries' and HashiCorp Vault's."""

import argparse
import base64
import resource
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import ghz
from servers import RELEASE, Server, running_server
from vault import Vault, running_vault

BARE_CALLS = RELEASE.parent / "bench" / "release" / "picnic-bench"
CALLERS = 32
MESSAGE = base64.b64encode(bytes(32)).decode()
# The signatures of one turn, which then takes the server one or two seconds.
PICNIC_SETS = {
    "picnic3-l1-ds": 1000,
    "picnic-l1-fs": 3000,
    "picnic-l3-full": 1500,
    "picnic-l5-ur": 600,
}
STANDARD_CALLS, CERTIFICATES, VAULT_SECONDS = 10_000, 3000, 3
Turn = Callable[[], float]


def interleaved(turns: Sequence[Turn], rounds: int) -> list[list[float]]:
    """Each contender's result in each round, after one round that warms them up."""
    results = [[turn() for turn in turns] for _ in range(1 + rounds)]
    return [list(column) for column in zip(*results[1:], strict=True)]


def ratio(over: Sequence[float], under: Sequence[float]) -> str:
    ratios = [a / b for a, b in zip(over, under, strict=True)]
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def library_cpu_ms(library: str, algorithm: str, count: int) -> float:
    """The difference of two runs, so that start-up and the self-test do not count."""

    def cpu_seconds(signatures: int) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(
            [BARE_CALLS, "--bare-calls", library, algorithm, str(signatures)], check=True
        )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return 1e3 * (cpu_seconds(1 + count) - cpu_seconds(1)) / count


def signing(server: Server, algorithm: str, count: int) -> Turn:
    server.picnic("key", "create", algorithm, "--algorithm", algorithm)
    request = {"key": algorithm, "message": MESSAGE}
    return lambda: ghz.repeat(server, CALLERS, count, request=request).server_cpu_ms


def beside_libraries(server: Server, rounds: int) -> None:
    print(
        "\n| Set | libpicnic, ms | Our library, ms | The server, ms "
        "| libpicnic over the server | The server over our library |\n|---|--:|--:|--:|--:|--:|"
    )
    for algorithm, count in PICNIC_SETS.items():
        turns: list[Turn] = [
            partial(library_cpu_ms, "libpicnic", algorithm, count // 4),
            partial(library_cpu_ms, "picnicd", algorithm, count // 2),
            signing(server, algorithm, count),
        ]
        peer, library, served = interleaved(turns, rounds)
        times = " | ".join(f"{statistics.median(ms):.2f}" for ms in (peer, library, served))
        print(f"| {algorithm} | {times} | {ratio(peer, served)} | {ratio(served, library)} |")


def vault_signing(vault: Vault, algorithm: str) -> Turn:
    vault.post(f"transit/keys/{algorithm}", {"type": algorithm})
    request = {"input": MESSAGE}
    return partial(vault.cpu_ms, f"transit/sign/{algorithm}", request, CALLERS, VAULT_SECONDS)


def issuing(server: Server, vault: Vault) -> list[Turn]:
    """Vault's turn and ours. Each has a P-256 CA certify the same request, and stores that."""
    file = vault.folder / "request.pem"
    server.picnic("ca", "init", "root", "--algorithm", "ecdsa-p256", "--subject", "CN=Root")
    names = ("--subject", "CN=load.example", "--san", "load.example")
    server.picnic("key", "csr", "ecdsa-p256", *names, "--out", str(file))
    ours = {"ca": "root", "profile": "server", "csr": base64.b64encode(file.read_bytes()).decode()}

    p256 = {"key_type": "ec", "key_bits": 256}
    vault.post("sys/mounts/pki", {"type": "pki", "config": {"max_lease_ttl": "87600h"}})
    vault.post("pki/root/generate/internal", p256 | {"common_name": "Root", "ttl": "87600h"})
    vault.post("pki/roles/server", p256 | {"allow_any_name": True, "ttl": "2160h"})
    theirs = {"csr": file.read_text()}
    call = "CaService/IssueCertificate"
    return [
        partial(vault.cpu_ms, "pki/sign/server", theirs, CALLERS, VAULT_SECONDS),
        lambda: ghz.repeat(server, CALLERS, CERTIFICATES, call, ours).server_cpu_ms,
    ]


def beside_vault(server: Server, vault: Vault, rounds: int) -> None:
    vault.post("sys/mounts/transit", {"type": "transit"})
    calls = {
        f"Signing with {name}": [vault_signing(vault, name), signing(server, name, STANDARD_CALLS)]
        for name in ("ed25519", "ecdsa-p256")
    }
    calls["Issuing a certificate"] = issuing(server, vault)
    print("\n| Call | Vault, µs | picnicd, µs | Vault over picnicd |\n|---|--:|--:|--:|")
    for name, turns in calls.items():
        theirs, ours = interleaved(turns, rounds)
        times = " | ".join(f"{1e3 * statistics.median(ms):.0f}" for ms in (theirs, ours))
        print(f"| {name} | {times} | {ratio(theirs, ours)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("libraries", "vault"), help="run one comparison")
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 100), metavar="N")
    parser.add_argument("--program", type=Path, default=RELEASE / "picnicd", help="another build")
    arguments = parser.parse_args()

    # Not in the system's temporary folder, which may be in memory, where a flush costs nothing.
    with (
        tempfile.TemporaryDirectory(dir=RELEASE.parent) as folder,
        running_server(f"{folder}/data", "serve", arguments.program) as server,
    ):
        for role in ("signer", "issuer"):
            server.picnic("identity", "grant", "admin", "--role", role, "--keys", "*")
        print(
            f"\n### CPU time for each call, with {CALLERS} callers, on the {server.tier} tier\n\n"
            f"Medians of {arguments.rounds} rounds, with the lowest and the highest ratio."
        )
        if arguments.only != "vault":
            beside_libraries(server, arguments.rounds)
        if arguments.only != "libraries":
            tls = Path(folder, "data", "tls")
            with running_vault(Path(folder, "vault"), tls / "server.pem", tls / "ca.pem") as vault:
                beside_vault(server, vault, arguments.rounds)


if __name__ == "__main__":
    main()
