"""Print our figures beside the papers', for every experiment whose images are in a folder."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from . import figures, report, splits


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.papers", description=__doc__)
    parser.add_argument(
        "data", type=Path, help="holds any of Outex_TC_00010, Outex_TC_00012, curet and brodatz-rotated"
    )
    parser.add_argument("--plots", type=Path, metavar="DIR", help="draw Guo's Figs. 6, 11 and 12 there")
    parser.add_argument("--no-mr8", action="store_true", help="skip the slow MR8 baseline")
    options = parser.parse_args(argv)
    if not options.data.is_dir():
        parser.error(f"{options.data} is not a folder")

    outex = {name: splits.outex(options.data, name) for name in splits.OUTEX}
    curet = splits.curet(options.data)
    print("# The papers, reproduced\n\nCells read: ours / the paper's.")
    report.guo_tables(outex, curet)
    report.hafiane_tables(splits.brodatz(options.data), outex["TC10"])
    report.later_descriptors(outex["tl84"])
    if not options.no_mr8:
        report.against_mr8(outex | curet)
    if options.plots and splits.present(outex):
        figures.save(splits.present(outex), options.plots)
        print(f"\nGuo's Figs. 6, 11 and 12 are in {options.plots}.")
    elif options.plots:
        print(f"\nGuo's Figs. 6, 11 and 12: {report.NOT_RUN}, for want of Outex.")


if __name__ == "__main__":
    main()
