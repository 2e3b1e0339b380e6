"""Loads new servers with ghz on loopback, and writes a report."""

import argparse
from pathlib import Path

import measures
import report
from servers import RELEASE, verdict

MAX_SOAK_MINUTES = 1440


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only",
        nargs="*",
        choices=measures.PARTS,
        default=list(measures.PARTS),
        help="the parts to run",
    )
    parser.add_argument(
        "--soak-minutes", type=int, default=0, help="then watch memory under load for this long"
    )
    parser.add_argument("--out", type=Path, default=RELEASE.parent / "loadtest" / "report.html")
    arguments = parser.parse_args()
    if arguments.soak_minutes and not 4 <= arguments.soak_minutes <= MAX_SOAK_MINUTES:
        parser.error(f"--soak-minutes goes from 4 to {MAX_SOAK_MINUTES}")

    results = measures.Results()
    for name in arguments.only:
        with measures.bench(results, measures.SERVER_FLAGS.get(name, ())) as bench:
            measures.PARTS[name](bench)
    if arguments.soak_minutes:
        with measures.bench(results) as bench:
            measures.soak(bench, arguments.soak_minutes)

    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    arguments.out.write_text(report.page(results), encoding="utf-8")
    for target in results.targets:
        print(
            f"{target.measure}: {target.result} (target {target.target}: {verdict(target.is_met)})"
        )
    print(f"The report is {arguments.out}")


if __name__ == "__main__":
    main()
