"""The commands and their options."""

import argparse
from collections.abc import Callable

import fastlbp
from fastlbp._search.metrics import METRICS
from fastlbp.cli import commands, demo
from fastlbp.descriptors.text import DEFAULT, PRESETS

_PATHS = "image files, folders, globs or list files"
_DATASET = "a folder per class, a CSV of paths and labels, or an Outex suite"


def _size(text: str) -> tuple[int, int]:
    """64 or 64x128."""
    sides = text.lower().split("x")
    if len(sides) > 2 or not all(side.isdecimal() and int(side) for side in sides):
        raise argparse.ArgumentTypeError(f"must be a positive size such as 64 or 64x128, got {text!r}")
    return int(sides[0]), int(sides[-1])


def _descriptor(command: "argparse._ActionsContainer", default: str = DEFAULT) -> None:
    known = f"such as lbp:8,1,riu2+lbpv:24,3,u2, or a preset: {', '.join(PRESETS)} (default: {default})"
    command.add_argument("-d", "--descriptor", default=default, help=known)


def _training(command: argparse.ArgumentParser) -> None:
    command.add_argument("dataset", help=_DATASET)
    command.add_argument("--problem", help="of an Outex suite, such as 000 (default: the first)")
    _descriptor(command)
    command.add_argument(
        "--metric",
        default="auto",
        type=str.lower,
        choices=METRICS,
        metavar="METRIC",
        help=f"{', '.join(METRICS)} (default: auto)",
    )
    command.add_argument("-k", "--k", type=int, default=1, help="neighbours that vote (default: 1)")


def _windows(command: argparse.ArgumentParser, default: tuple[int, int] | None, meaning: str) -> None:
    command.add_argument("--window", "--size", type=_size, default=default, metavar="SIZE", help=meaning)
    command.add_argument("--step", type=_size, help="from one window to the next (default: their size)")
    command.add_argument("--mask", help="an image that is 0 where pixels do not count")


def _reject(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--reject",
        type=float,
        metavar="SHARE",
        help="give no class to what lies farther than this share of a class's own, such as 0.05",
    )


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="fastlbp", description=fastlbp.__doc__)
    top.add_argument("--version", action="version", version=f"fastlbp {fastlbp.__version__}")
    subparsers = top.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def add(name: str, run: Callable[[argparse.Namespace], int | None]) -> argparse.ArgumentParser:
        command = subparsers.add_parser(name, help=run.__doc__, description=run.__doc__)
        command.set_defaults(run=run)
        if name != "info":
            command.add_argument("--threads", type=int, help="default: as many as this process may use")
        return command

    add("demo", demo.demo)

    command = add("extract", commands.extract)
    command.add_argument("paths", nargs="+", metavar="PATH", help=_PATHS)
    source = command.add_mutually_exclusive_group()
    _descriptor(source)
    source.add_argument("--model", help="take the fitted descriptor of this model")
    command.add_argument("-o", "--output", required=True, help="a .npz, .npy, .csv or .parquet file")
    _windows(command, None, "a row for each window of this size, such as 64 or 64x128")
    command.add_argument("--resume", action="store_true", help="continue an interrupted run")
    command.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")

    command = add("train", commands.train)
    _training(command)
    command.add_argument("-o", "--output", required=True, help="the model file, such as model.npz")

    command = add("predict", commands.predict)
    command.add_argument("model")
    command.add_argument("paths", nargs="+", metavar="PATH", help=_PATHS)
    _reject(command)
    command.add_argument("--json", action="store_true", help="print JSON instead")

    command = add("evaluate", commands.evaluate)
    _training(command)
    command.add_argument("--folds", type=int, default=5, help="if the data set has no split (default: 5)")
    command.add_argument("--seed", type=int, default=0, help="of the folds (default: 0)")
    command.add_argument("--json", action="store_true", help="print JSON instead")

    command = add("segment", commands.segment)
    command.add_argument("model")
    command.add_argument("image")
    command.add_argument("-o", "--output", required=True, help="a .png (255 for no class) or .npy (-1) file")
    _windows(command, (64, 64), "the windows' size (default: 64)")
    _reject(command)

    command = add("show", commands.show)
    command.add_argument("image")
    _descriptor(command, "lbp:8,1,riu2")
    command.add_argument("-o", "--output", required=True, help="the figure, such as figure.png")

    add("info", commands.info).add_argument("--json", action="store_true", help="print JSON instead")
    return top
