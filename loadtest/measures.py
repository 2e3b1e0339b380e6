"""Each scenario, at rates that follow from the server's capacity, and its targets."""

import base64
import os
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import ghz
from ghz import Load, Settings, scenario
from servers import Server, running_server, stolen_seconds

ALGORITHM = "picnic3-l1-ds"
RAMP_STEPS, OVERLOAD_ROUNDS = 14, 3
MIN_GOODPUT, MAX_MEMORY_MIB, MAX_WAIT_SIGNATURES, MAX_GROWTH = 0.9, 256, 3, 1.1
MIN_QUIET_SUCCESS, MAX_QUIET_MEDIAN_MS = 0.95, 100

# So that ghz takes no time from the server.
CPUS = sorted(os.sched_getaffinity(0))
SERVER_CPUS, GHZ_CPUS = CPUS[: max(1, len(CPUS) // 2)], CPUS[len(CPUS) // 2 :]


@dataclass
class Target:
    measure: str
    result: str
    target: str
    is_met: bool


@dataclass
class Cost:
    algorithm: str
    load: Load
    signature_bytes: int
    audit_bytes: float


@dataclass
class RampStep:
    """`offered` counts the calls that began in the step, and `load` has those that ended in it."""

    offered: float
    load: Load


@dataclass
class Results:
    tier: str = ""
    scenarios: dict[str, Load] = field(default_factory=dict)
    ramp: list[RampStep] = field(default_factory=list)
    costs: list[Cost] = field(default_factory=list)
    memory_by_minute: list[float] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)


@dataclass
class Bench:
    server: Server
    folder: Path
    results: Results

    def run(self, settings: Settings, name: str = "") -> Load:
        load = ghz.run(self.server, settings, GHZ_CPUS)
        if name:
            self.results.scenarios[name] = load
            print(f"{name}: {load.per_second:.0f} a second, {dict(load.statuses)}", flush=True)
        return load

    def named(self, name: str, changes: Settings | None = None) -> Load:
        settings = scenario(name) | (changes or {})
        return self.run(settings, settings["name"])

    def capacity(self) -> float:
        return self.named("capacity").without_failures().per_second

    def output(self, *arguments: str) -> bytes:
        self.server.picnic(*arguments, "--out", str(self.folder / "out"))
        return (self.folder / "out").read_bytes()

    def signature(self, key: str) -> bytes:
        (self.folder / "message").write_bytes(
            base64.b64decode(scenario("verify")["data"]["message"])
        )
        return self.output("sign", "--key", key, str(self.folder / "message"))

    def judge(self, measure: str, result: str, target: str, is_met: bool) -> None:
        self.results.targets.append(Target(measure, result, target, is_met))


@contextmanager
def bench(results: Results, flags: Sequence[str] = ()) -> Iterator[Bench]:
    """A new production server, with TLS and its log, and a key for each scenario."""
    with (
        tempfile.TemporaryDirectory() as folder,
        running_server(f"{folder}/data", "serve", cpus=SERVER_CPUS, flags=flags) as server,
    ):
        results.tier = server.tier
        for role in ("signer", "issuer"):
            server.picnic("identity", "grant", "admin", "--role", role, "--keys", "*")
        server.picnic("key", "create", "demo", "--algorithm", ALGORITHM)
        for request in scenario("mixed")["data"]:
            server.picnic("key", "create", request["key"], "--algorithm", request["key"])
        yield Bench(server, Path(folder), results)


def steady(on: Bench) -> None:
    rate, before = round(on.capacity() / 2), on.server.metrics()
    stolen_before = stolen_seconds()
    load = on.named("steady", {"rps": rate}).without_failures()
    stolen = (stolen_seconds() - stolen_before) / load.seconds
    grown = {
        name: value - before.get(name, 0)
        for name, value in on.server.metrics().items()
        if ALGORITHM in name
    }

    def total(prefix: str) -> float:
        return sum(value for name, value in grown.items() if name.startswith(f"picnic_{prefix}"))

    count = total("queue_wait_seconds_count")
    signature_ms = 1e3 * total("compute_duration_seconds_sum") / count
    bound_ms = min(
        1e3 * float(name.split('le="')[1].split('"')[0])
        for name, value in grown.items()
        if name.startswith("picnic_queue_wait_seconds_bucket") and value >= 0.99 * count
    )
    most_ms = MAX_WAIT_SIGNATURES * signature_ms
    on.judge(
        "99th percentile of queue wait, at half the capacity",
        f"under {bound_ms:g} ms, while the host took {stolen:.0%} of the time",
        f"three signatures, {most_ms:.1f} ms",
        bound_ms <= most_ms,
    )


def ramp(on: Bench) -> None:
    step, seconds = (
        max(1, round(on.capacity() / 10)),
        int(scenario("ramp")["load-step-duration"].rstrip("s")),
    )
    rates = {"load-start": step, "load-step": step, "load-end": RAMP_STEPS * step}
    load = on.named("ramp", rates | {"duration": f"{RAMP_STEPS * seconds}s"})
    # The first second of each step still has calls of the one before.
    for start, end in ((index * seconds + 1, (index + 1) * seconds) for index in range(RAMP_STEPS)):
        began = sum(start <= call.start < end for call in load.calls)
        on.results.ramp.append(RampStep(began / (end - start), load.ending_between(start, end)))


def overload(on: Bench) -> None:
    """In turn with the capacity, since the speed of a shared machine drifts."""
    seconds = int(scenario("overload")["duration"].rstrip("s"))
    for timeout in ("1s", "20s"):
        offered, done = [], []
        for _ in range(OVERLOAD_ROUNDS):
            capacity = on.capacity()
            settings = scenario("overload") | {"rps": round(3 * capacity), "timeout": timeout}
            # By then the queue has filled.
            load = on.run(settings, f"{settings['name']}, deadline {timeout}").ending_between(
                5, seconds
            )
            offered.append(load.offered / capacity)
            done.append(load.per_second / capacity)
        times, share = statistics.median(offered), statistics.median(done)
        on.judge(
            f"Share of the capacity completed under overload, deadline {timeout}",
            f"{share:.0%} at {times:.1f} times; rounds from {min(done):.0%} to {max(done):.0%}",
            f"{MIN_GOODPUT:.0%} at 3 times",
            share >= MIN_GOODPUT and round(times, 1) >= 3,
        )


def crowd(on: Bench) -> None:
    shared = {"name": "2,000 callers on one connection", "connections": 1}
    statuses = on.named("crowd").statuses + on.named("crowd", shared).statuses
    memory = on.server.peak_memory_mib()
    others = statuses.total() - statuses["OK"] - statuses["ResourceExhausted"]
    on.judge(
        "Calls of 2,000 picnic3-l5-ds callers neither answered nor shed",
        str(others),
        "0",
        others == 0,
    )
    on.judge(
        "Peak memory with those callers",
        f"{memory:.0f} MiB",
        f"{MAX_MEMORY_MIB} MiB",
        memory < MAX_MEMORY_MIB,
    )


def neighbours(on: Bench) -> None:
    """A quiet identity beside another's batches."""
    profile = on.folder / "quiet.toml"
    grant = ("--role", "signer", "--keys", "*")
    on.server.picnic("identity", "create", "quiet", *grant, "--out", str(profile))
    for algorithm in ("ed25519", "slh-dsa-shake-128s"):
        on.server.picnic("key", "create", algorithm, "--algorithm", algorithm)
    quiet = replace(on, server=replace(on.server, profile=profile))

    def beside(flooded_key: str, batches: int, key: str) -> Load:
        request = scenario("quiet")["data"]
        flood = scenario("batches") | {
            "concurrency": batches,
            "timeout": "1h",
            "duration": "12s",
            "duration-stop": "close",
            "data": {"requests": [request | {"key": flooded_key}] * 1000},
        }
        with ThreadPoolExecutor() as threads:
            flooding = threads.submit(on.run, flood)
            time.sleep(2)
            name = f"{key} every 50 ms, beside batches of {flooded_key}"
            load = quiet.named("quiet", {"name": name, "data": request | {"key": key}})
            flooding.result()
        return load

    load = beside("demo", 64, "demo")
    success = load.statuses["OK"] / len(load.calls)
    on.judge(
        "Success of a quiet caller beside a flood on the same key",
        f"{success:.0%} of {len(load.calls)}, with a median of {load.latency_ms(0.5):.0f} ms",
        f"{MIN_QUIET_SUCCESS:.0%}",
        success >= MIN_QUIET_SUCCESS,
    )
    median_ms = beside("slh-dsa-shake-128s", 1, "ed25519").without_failures().latency_ms(0.5)
    on.judge(
        "Median of Ed25519 beside an SLH-DSA batch on two workers",
        f"{median_ms:.1f} ms",
        f"{MAX_QUIET_MEDIAN_MS} ms",
        median_ms < MAX_QUIET_MEDIAN_MS,
    )


def mixed(on: Bench) -> None:
    on.named("mixed").without_failures()


def batches(on: Bench) -> None:
    load = on.named("batches").without_failures()
    signed = sum(
        value
        for name, value in on.server.metrics().items()
        if name.startswith("picnic_signatures_total")
    )
    if signed != len(load.calls) * len(scenario("batches")["data"]["requests"]):
        raise SystemExit("some items of the batches failed")


def verify(on: Bench) -> None:
    signature = base64.b64encode(on.signature("demo")).decode()
    on.named(
        "verify", {"data": scenario("verify")["data"] | {"signature": signature}}
    ).without_failures()
    if any('result="invalid"' in name for name in on.server.metrics()):
        raise SystemExit("the signature was found invalid")


def issue(on: Bench) -> None:
    on.server.picnic("ca", "init", "root", "--algorithm", ALGORITHM, "--subject", "CN=Root")
    csr = on.output("key", "csr", "ecdsa-p256", "--subject", "CN=load", "--san", "load.example")
    on.named(
        "issue", {"data": scenario("issue")["data"] | {"csr": base64.b64encode(csr).decode()}}
    ).without_failures()


def costs(on: Bench) -> None:
    written = "picnic_audit_written_bytes_total"
    for request in scenario("mixed")["data"]:
        before = on.server.metrics()[written]
        load = on.run(scenario("capacity") | {"data": request}).without_failures()
        audit_bytes = (on.server.metrics()[written] - before) / len(load.calls)
        on.results.costs.append(
            Cost(request["key"], load, len(on.signature(request["key"])), audit_bytes)
        )


def soak(on: Bench, minutes: int) -> None:
    memory = on.results.memory_by_minute
    for minute in range(1, minutes + 1):
        on.run(scenario("mixed") | {"duration": "60s"}).without_failures()
        memory.append(on.server.memory_mib())
        print(f"Minute {minute}: {memory[-1]:.1f} MiB", flush=True)
    quarter = minutes // 4
    early, late = (
        statistics.median(memory[quarter : 2 * quarter]),
        statistics.median(memory[-quarter:]),
    )
    on.judge(
        f"Memory in the second and the last quarter of {minutes} minutes of mixed load",
        f"{early:.1f} and {late:.1f} MiB",
        f"within {MAX_GROWTH - 1:.0%}",
        late <= MAX_GROWTH * early,
    )


PARTS = {
    part.__name__: part
    for part in (steady, ramp, overload, crowd, neighbours, mixed, batches, verify, issue, costs)
}
SERVER_FLAGS = {"neighbours": ("--workers", "2")}
