"""Time fastlbp. Run ``python -m bench`` from the repository's root, on a machine that is otherwise idle."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import fastlbp as fl
from bench import chart, headline, scale, sweep

PARTS = ("table", "sweep", "scale")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: table sweep)"
    )
    parser.add_argument("--only", default="", metavar="TEXT", help="only the rows whose name has this")
    parser.add_argument("--every-cpu", action="store_true", help="once for each kernel set")
    parser.add_argument("--chart", metavar="PNG", help="draw the whole table's main rows")
    options = parser.parse_args()
    parts = options.parts or PARTS[:2]
    if unknown := set(parts) - set(PARTS):
        parser.error(f"a part must be one of {', '.join(PARTS)}, got {unknown.pop()!r}")
    if options.every_cpu:
        for cpu in fl.info()["available"]:
            command = [sys.executable, "-m", "bench", *parts, "--only", options.only]
            subprocess.run(command, env=os.environ | {"FASTLBP_CPU": cpu}, check=True)
        return
    print(f"\nfastlbp {fl.__version__}, {fl.info()['cpu']} kernels\n")
    with tempfile.TemporaryDirectory() as scratch:
        if "table" in parts:
            ratios = headline.print_table(Path(scratch), options.only)
            print()
            if options.chart:
                chart.draw(ratios, options.chart)
        if "sweep" in parts:
            sweep.print_sweep(Path(scratch), options.only)
        if "scale" in parts:
            scale.print_scale(Path(scratch))


if __name__ == "__main__":
    main()
