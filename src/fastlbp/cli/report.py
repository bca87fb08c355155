"""The outcome of `fastlbp evaluate`, as text for people."""

from fastlbp._io.output.csv_text import terminal_text
from fastlbp.cli.printing import say
from fastlbp.evaluation import Report

_MOST_CLASSES = 100
_MOST_LISTED = 30  # files


def _protocol(report: Report) -> str:
    return f"{report.folds}-fold cross-validation" if report.folds else "the data set's own split"


def _print_list(heading: str, lines: list[str]) -> None:
    if not lines:
        return
    say()
    say(heading)
    for line in lines[:_MOST_LISTED]:
        say(f"  {line}")
    if len(lines) > _MOST_LISTED:
        say(f"  and {len(lines) - _MOST_LISTED:,} more; --json has them all")


def _print_scores(report: Report) -> None:
    k, seconds = report.neighbours.shape[1], report.seconds
    say(f"{report.descriptor}, method {report.method}, metric {report.metric}, k = {k}; {_protocol(report)}")
    say(f"accuracy          {report.accuracy:.2%} of {len(report.true):,} images")
    say(f"balanced accuracy {report.balanced_accuracy:.2%}")
    say(f"share of nearest  {report.share_of_nearest:.2%}")
    say(f"Fisher criterion  {report.fisher:.3f}")
    say(
        f"time              {seconds['features']:.2f} s for features, {seconds['matching']:.2f} s for matching"
    )


def _print_confusion(report: Report) -> None:
    say()
    if len(report.classes) > _MOST_CLASSES:
        say(
            f"With more than {_MOST_CLASSES} classes, only --json has each one's rate and the confusion matrix."
        )
        return
    rates, confusion = report.per_class, report.confusion
    name_width = max(len(terminal_text(label)) for label in [*report.classes, "class"])
    width = 1 + len(str(max(confusion.max(), len(confusion))))
    say("Each class's rate, and how many of its images went to each class:")
    numbers = "".join(f"{number:>{width}}" for number in range(len(confusion)))
    say(f"{'':>{width}} {'class':<{name_width}}    rate {numbers}")
    for number, (label, row) in enumerate(zip(report.classes, confusion.tolist(), strict=True)):
        rate = f"{rates[label]:.1%}" if label in rates else "-"
        counts = "".join(f"{count or '.':>{width}}" for count in row)
        say(f"{number:>{width}} {terminal_text(label):<{name_width}} {rate:>7} {counts}")


def _print_comparison(names: list[str], reports: list[Report]) -> None:
    width = max(map(len, [*names, "descriptor"]))
    say(f"{len(reports[0].true):,} images; {_protocol(reports[0])}")
    say(f"{'descriptor':<{width}}  method   accuracy  balanced  Fisher  seconds")
    for name, report in zip(names, reports, strict=True):
        say(
            f"{name:<{width}}  {report.method:<7}{report.accuracy:>10.2%}{report.balanced_accuracy:>10.2%}"
            f"{report.fisher:>8.3f}{sum(report.seconds.values()):>9.2f}"
        )


def print_reports(names: list[str], reports: list[Report]) -> None:
    """One descriptor in full, or several side by side. `names` are the descriptors as the user wrote them."""
    if len(reports) == 1:
        _print_scores(reports[0])
        _print_confusion(reports[0])
    else:
        _print_comparison(names, reports)
    for name, report in zip(names, reports, strict=True):
        mistakes = [
            f"{path}: {true}, taken for {predicted}" for path, true, predicted in report.misclassified
        ]
        _print_list(f"Misclassified by {name}:", mistakes)
    pairs = dict.fromkeys(f"{tested} and {trained}" for one in reports for tested, trained in one.duplicates)
    _print_list(
        "Identical or nearly so, and on both sides of a split, which flatters the scores:", list(pairs)
    )
    if all(report.ignores_colour for report in reports):
        say()
        say("These files are in colour, but were read as grey. To use the colour, try -d multiscale-colour")
