"""The commands and their options."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn, get_args

import fastlbp
from fastlbp._models.methods import Method
from fastlbp._search.metrics import METRICS
from fastlbp.cli import commands, demo, predict, search
from fastlbp.descriptors.text import DEFAULT, PRESETS

_PATHS = "image files, folders, globs, list files, or CSV tables of paths and masks"
_DATASET = "a folder per class, a CSV of paths and labels, or an Outex suite"
_DESCRIPTORS = f"such as lbp:8,1,riu2+lbpv:24,3,u2, or a preset: {', '.join(PRESETS)}"
_MASK = "an image that is 0 where pixels do not count"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """One line, like every other failure, in place of the whole usage."""
        raise ValueError(f"{message} (see `{self.prog} --help`)")


class _OneDescriptor(argparse.Action):
    """Refuses a second -d, which would otherwise silently replace the first."""

    def __call__(
        self, parser: argparse.ArgumentParser, options: argparse.Namespace, text: Any, _: str | None = None
    ) -> None:
        if "has_descriptor" in options:
            parser.error(
                f"-d can be given only once here; for both together, use -d {options.descriptor}+{text}"
            )
        options.descriptor, options.has_descriptor = text, True


def _size(text: str) -> int | tuple[int | None, ...]:
    """64 or 64x128, or for a volume 16x64x64 or 30xallxall."""
    sides = text.lower().split("x")
    numbers = [side for side in sides if side != "all" or len(sides) != 3]
    if len(sides) > 3 or not all(side.isdecimal() and int(side) for side in numbers):
        raise argparse.ArgumentTypeError(
            f"must be a positive size such as 64 or 64x128, or 30xallxall for a volume, got {text!r}"
        )
    return int(text) if len(sides) == 1 else tuple(None if side == "all" else int(side) for side in sides)


# Options that several commands share


def _descriptor(command: "argparse._ActionsContainer", default: str = DEFAULT) -> None:
    meaning = f"{_DESCRIPTORS} (default: {default})"
    command.add_argument("-d", "--descriptor", action=_OneDescriptor, default=default, help=meaning)


def _metric(command: _Parser) -> None:
    meaning = f"{', '.join(METRICS)} (default: auto)"
    command.add_argument(
        "--metric", default="auto", type=str.lower, choices=METRICS, metavar="METRIC", help=meaning
    )


def _training(command: _Parser) -> None:
    command.add_argument("--problem", help="of an Outex suite, such as 000 (default: the first)")
    command.add_argument(
        "--method", default="auto", type=str.lower, choices=get_args(Method),
        help="default: learned for a multiscale descriptor without --metric or -k, and otherwise nearest",
    )  # fmt: skip
    command.add_argument(
        "--no-augment",
        dest="augment",
        action="store_false",
        help="learn from no altered copies of the images",
    )
    _metric(command)
    command.add_argument("-k", "--k", type=int, default=1, help="neighbours that vote (default: 1)")


def _reading(command: _Parser, mask: str = _MASK) -> None:
    command.add_argument("--mask", help=mask)
    command.add_argument("--page", type=int, metavar="N", help="the page or frame to read, from 0")
    command.add_argument(
        "--level", type=int, default=0, metavar="N", help="the level of a pyramid (default: 0, the largest)"
    )


def _images(command: _Parser) -> None:
    command.add_argument("paths", nargs="+", metavar="PATH", help=_PATHS)
    _reading(command)


def _windows(command: _Parser, meaning: str, default_step: str) -> None:
    command.add_argument("--window", "--size", type=_size, metavar="SIZE", help=meaning)
    command.add_argument("--step", type=_size, help=f"from one window to the next (default: {default_step})")


def _labels(command: _Parser, meaning: str) -> None:
    meaning += "; give it once, or once for each image"
    command.add_argument("--labels", action="append", metavar="LABEL_IMAGE", help=meaning)


def _reject(command: _Parser) -> None:
    meaning = "give no class to what lies farther than this share of a class's own, such as 0.05"
    command.add_argument("--reject", type=float, metavar="SHARE", help=meaning)


def _json(command: _Parser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON instead")


# The options of each command


def _extract(command: _Parser) -> None:
    source = command.add_mutually_exclusive_group()
    _descriptor(source)
    source.add_argument("--model", help="take the fitted descriptor of this model")
    command.add_argument("-o", "--output", required=True, help="a .npz, .npy, .csv or .parquet file")
    _images(command)
    _windows(
        command,
        "a row for each window of this size, such as 64, 64x128 or, in a video, 30xallxall",
        "their size",
    )
    _labels(command, "a row for each region of this image but 0")
    command.add_argument("--counts", action="store_true", help="add each row's number of pixels to a CSV")
    command.add_argument("--resume", action="store_true", help="continue an interrupted run")
    command.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def _train(command: _Parser) -> None:
    command.add_argument("sources", nargs="+", metavar="DATASET", help=f"{_DATASET}; with --labels, images")
    command.add_argument("-o", "--output", required=True, help="the model file, such as model.npz")
    _descriptor(command)
    _training(command)
    _labels(command, "learn from strokes: 0 is no label, and each other number is a class")
    _windows(command, "learn from windows of this size, for segment (with --labels: 32)", "a quarter of it")
    _reading(command, f"with --labels, {_MASK}")


def _predict(command: _Parser) -> None:
    command.add_argument("model")
    _images(command)
    _reject(command)
    command.add_argument(
        "--max-distance", type=float, metavar="DISTANCE",
        help="give no class to what lies farther than this from every training image",
    )  # fmt: skip
    command.add_argument("--confidence", action="store_true", help="add the probability of each answer")
    _json(command)


def _evaluate(command: _Parser) -> None:
    command.add_argument("dataset", help=_DATASET)
    command.add_argument(
        "-d", "--descriptor", dest="descriptors", action="append", metavar="DESCRIPTOR",
        help=f"{_DESCRIPTORS} (default: {DEFAULT}); repeat it to compare several",
    )  # fmt: skip
    _training(command)
    command.add_argument("--folds", type=int, default=5, help="if the data set has no split (default: 5)")
    command.add_argument("--seed", type=int, default=0, help="of the folds (default: 0)")
    _json(command)


def _segment(command: _Parser) -> None:
    command.add_argument("model")
    command.add_argument("image")
    command.add_argument("-o", "--output", required=True, help="a .png (255 for no class) or .npy (-1) file")
    _windows(command, "the windows' size (default: what the model learnt from)", "what suits the model")
    command.add_argument(
        "--per-window", action="store_true", help="write one class for each window, not pixel"
    )
    _reading(command, f"{_MASK}; it may be at a coarser scale")
    _reject(command)


def _search(command: _Parser) -> None:
    command.add_argument("features", metavar="FEATURES", help="a .npz file that `fastlbp extract` wrote")
    _images(command)
    command.add_argument("-k", "--k", type=int, default=10, help="rows to find for each image (default: 10)")
    _metric(command)


def _show(command: _Parser) -> None:
    command.add_argument("image")
    _descriptor(command, "lbp:8,1,riu2")
    command.add_argument("-o", "--output", required=True, help="the figure, such as figure.png")


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="fastlbp", description=fastlbp.__doc__)
    top.add_argument("--version", action="version", version=f"fastlbp {fastlbp.__version__}")
    subparsers = top.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def add(run: Callable[[argparse.Namespace], int | None]) -> _Parser:
        """A command has the name of its function, whose docstring is its help."""
        command = subparsers.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        command.set_defaults(run=run)
        if run is not commands.info:
            command.add_argument("--threads", type=int, help="default: as many as this process may use")
        return command

    add(demo.demo)
    _extract(add(commands.extract))
    _train(add(commands.train))
    _predict(add(predict.predict))
    _evaluate(add(commands.evaluate))
    _segment(add(commands.segment))
    _search(add(search.search))
    _show(add(commands.show))
    _json(add(commands.info))
    return top
