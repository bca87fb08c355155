"""Text for people."""

import csv
import io
import sys

from fastlbp._io.output.csv_text import text_cell
from fastlbp.evaluation import Report

_MOST_CLASSES = 100


def complain(problem: object) -> None:
    if isinstance(problem, OSError) and problem.filename and problem.strerror:
        problem = f"{problem.filename}: {problem.strerror}"
    print(f"fastlbp: {str(problem) or type(problem).__name__}", file=sys.stderr)


def print_row(*cells: object) -> None:
    """A line of CSV. Only with its own line ending does the writer quote both kinds of line break."""
    csv.writer(line := io.StringIO()).writerow(map(text_cell, cells))
    print(line.getvalue().removesuffix("\r\n"))


def print_report(report: Report) -> None:
    protocol = f"{report.folds}-fold cross-validation" if report.folds else "the data set's own split"
    k, seconds = report.neighbours.shape[1], report.seconds
    print(f"{report.descriptor}, metric {report.metric}, k = {k}; {protocol}")
    print(f"accuracy          {report.accuracy:.2%} of {len(report.true):,} images")
    print(f"share of nearest  {report.share_of_nearest:.2%}")
    print(f"Fisher criterion  {report.fisher:.3f}")
    print(
        f"time              {seconds['features']:.2f} s for features, {seconds['matching']:.2f} s for matching"
    )

    if len(report.classes) > _MOST_CLASSES:
        print(
            f"\nWith more than {_MOST_CLASSES} classes, only --json has each one's rate and the confusion matrix."
        )
        return
    rates, confusion = report.per_class, report.confusion
    name_width = max(len(str(label)) for label in [*report.classes, "class"])
    width = 1 + len(str(max(confusion.max(), len(confusion))))
    print("\nEach class's rate, and how many of its images went to each class:")
    print(
        f"{'':>{width}} {'class':<{name_width}}    rate "
        + "".join(f"{i:>{width}}" for i in range(len(confusion)))
    )
    for number, (label, row) in enumerate(zip(report.classes, confusion.tolist(), strict=True)):
        rate = f"{rates[label]:.1%}" if label in rates else "-"
        counts = "".join(f"{count or '.':>{width}}" for count in row)
        print(f"{number:>{width}} {label!s:<{name_width}} {rate:>7} {counts}")
