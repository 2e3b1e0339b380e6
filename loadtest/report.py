"""The load test's report: one HTML file that needs no other."""

import io
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from html import escape
from pathlib import Path

from matplotlib.figure import Figure

from ghz import Load
from measures import ALGORITHM, GHZ_CPUS, SERVER_CPUS, Cost, RampStep, Results

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 66rem; margin: 2rem auto; padding: 1rem }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .6rem; border-bottom: 1px solid #ddd; text-align: right }
th:first-child, td:first-child { text-align: left }
svg { width: 32rem; max-width: 100%; height: auto }
"""


def page(results: Results) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    about = (
        f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC, on {model[1] if model else 'this machine'}, "
        f"{results.tier} tier. CPUs for the server: {len(SERVER_CPUS)}; for ghz: {len(GHZ_CPUS)}. "
        "Calls go over mutual TLS on loopback, with the audit log on, "
        f"and sign 32 bytes with {ALGORITHM} unless they say otherwise."
    )
    sections = {
        "Throughput and latency against load": ramp_plots(results.ramp),
        "Scenarios": table(
            [
                "Scenario",
                "Answered a second",
                "Shed",
                "Failed",
                "Median, ms",
                "99th, ms",
                "Server CPU, ms each",
            ],
            [[name, *scenario_cells(load)] for name, load in results.scenarios.items()],
        ),
        "Under strain": table(
            ["Measure", "Result"], [[one.measure, one.result] for one in results.targets]
        ),
        "What 1,000 signatures a second take": table(
            ["Algorithm", "Measured a second", "Cores", "Mbit/s out", "Audit log, GB a day"],
            [cost_cells(cost) for cost in results.costs],
        ),
        "Memory under load": memory_plot(results.memory_by_minute),
    }
    body = "".join(
        f"<h2>{title}</h2>\n{content}\n" for title, content in sections.items() if content
    )
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>picnicd load test</title><style>{STYLE}</style>\n"
        f"<h1>picnicd load test</h1>\n<p>{escape(about)}</p>\n{body}</html>\n"
    )


def scenario_cells(load: Load) -> list[str]:
    shed = load.statuses["ResourceExhausted"]
    counts = (load.per_second, shed, len(load.calls) - load.statuses["OK"] - shed)
    latencies = [f"{load.latency_ms(quantile):,.1f}" for quantile in (0.5, 0.99)]
    return [*(f"{count:,.0f}" for count in counts), *latencies, f"{load.server_cpu_ms:.2f}"]


def cost_cells(cost: Cost) -> list[str]:
    megabits, gigabytes = 8e3 * cost.signature_bytes / 1e6, 86_400e3 * cost.audit_bytes / 1e9
    rate, cores = cost.load.per_second, cost.load.server_cpu_ms
    return [cost.algorithm, f"{rate:,.0f}", f"{cores:.2f}", f"{megabits:,.1f}", f"{gigabytes:.0f}"]


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def row(tag: str, cells: Iterable[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>\n"

    return (
        f"<table>{row('th', headings)}{''.join(row('td', cells) for cells in rows)}</table>"
        if rows
        else ""
    )


def ramp_plots(steps: list[RampStep]) -> str:
    if not steps:
        return ""
    # Where ghz cannot keep up with its schedule, a later step can offer less.
    steps = sorted(steps, key=lambda step: step.offered)
    offered, load = [step.offered for step in steps], "Calls offered a second"
    rates = {
        "Answered": [step.load.per_second for step in steps],
        "Shed": [step.load.statuses["ResourceExhausted"] / step.load.seconds for step in steps],
    }
    latencies = {
        name: [step.load.latency_ms(quantile) for step in steps]
        for name, quantile in (("Median", 0.5), ("99th percentile", 0.99))
    }
    return plot(load, offered, "Calls a second", rates) + plot(
        load, offered, "Latency, ms", latencies, is_log=True
    )


def memory_plot(memory: list[float]) -> str:
    return (
        plot("Minute", range(1, len(memory) + 1), "MiB", {"Resident memory": memory})
        if memory
        else ""
    )


def plot(
    x_name: str,
    xs: Sequence[float],
    y_name: str,
    lines: dict[str, list[float]],
    is_log: bool = False,
) -> str:
    figure = Figure(figsize=(5.4, 3.6), layout="constrained")
    axes = figure.add_subplot(xlabel=x_name, ylabel=y_name, yscale="log" if is_log else "linear")
    for name, ys in lines.items():
        axes.plot(xs, ys, marker="o", markersize=4, label=name)
    axes.set_xlim(left=0)
    if is_log:
        axes.yaxis.set_major_formatter("{x:g}")
    else:
        axes.set_ylim(0, 1.15 * max(max(ys) for ys in lines.values()))
    axes.grid(alpha=0.3)
    axes.legend()
    text = io.StringIO()
    figure.savefig(text, format="svg")
    return (
        f'<svg role="img" aria-label="{escape(y_name)} against {escape(x_name)}"'
        + text.getvalue().partition("<svg")[2]
    )
