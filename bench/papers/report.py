"""Markdown tables whose cells read "ours / the paper's"."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import combinations, product

from threadpoolctl import threadpool_limits

import fastlbp as fl
from bench.timing import table_head, table_row

from . import guo, hafiane, mr8, published
from .published import Table
from .splits import Split, Splits, present

NOT_RUN = "not run"
_SINGLE_RINGS = list(combinations(guo.RINGS, 1))
_SEVERAL_RINGS = [*combinations(guo.RINGS, 2), guo.RINGS]


def _beside(ours: float, papers: float | None, digits: int = 2) -> str:
    return f"{ours:.{digits}f} / " + ("none" if papers is None else f"{papers:.{digits}f}")


def _heading(title: str, splits: Splits) -> bool:
    """Print the title and what is missing, and tell whether anything is there to run."""
    print(f"\n## {title}\n")
    if absent := [name for name, split in splits.items() if not split]:
        print(f"{', '.join(absent)}: {NOT_RUN}, for want of the images.\n")
    return bool(present(splits))


def _guo_table(
    title: str, table: Table, splits: Splits, measure: Callable[..., float] = guo.method_rate,
    ring_sets: Sequence[tuple[guo.Ring, ...]] = _SINGLE_RINGS,
) -> None:  # fmt: skip
    if not _heading(f"Guo, Table {title}", splits):
        return
    columns = list(product(ring_sets, splits))
    table_head("", *(f"{name} {'+'.join(map(str, rings))}" for rings, name in columns if splits[name]))
    for row, figures in table.items():
        cells = zip(columns, figures, strict=True)
        table_row(
            row,
            *(
                _beside(measure(splits[name], row, *rings), figure)
                for (rings, name), figure in cells
                if splits[name]
            ),
        )


def guo_tables(outex: Splits, curet: Splits) -> None:
    _guo_table("1: per cent correct on Outex", published.GUO_1, outex)
    _guo_table("2: Fisher criterion", published.GUO_2, outex, guo.fisher)
    _guo_table("3: LBP/VAR's per cent correct by class", published.GUO_3, outex, guo.class_rate)
    _guo_table("4: mean VAR by class", published.GUO_4, outex, guo.mean_variance)
    _guo_table("5: principal orientations", published.GUO_5, outex)
    _guo_table("6: RN = P/2 - 1 rows kept", published.GUO_6, outex)
    _guo_table("7: per cent correct on CUReT", published.GUO_7, curet)
    _guo_table("8: several rings on CUReT", published.GUO_8, curet, ring_sets=_SEVERAL_RINGS)


def _hafiane_table(title: str, table: Table, name: str, split: Split | None) -> None:
    _heading(f"Hafiane, Table {title}", {name: split})
    if not split:
        return
    columns = [hafiane.scores(split, *method) for method in hafiane.METHODS.values()]
    table_head("", *hafiane.METHODS)
    for row in [*split.classes, "average"]:
        table_row(
            row, *(_beside(ours[row], figure, 1) for ours, figure in zip(columns, table[row], strict=True))
        )
    print()
    for variant, method in hafiane.VARIANTS.items():
        print(f"- {variant}: {hafiane.scores(split, *method)['average']:.1f}")


def hafiane_tables(brodatz: Split | None, tc10: Split | None) -> None:
    _hafiane_table("2: Brodatz", published.HAFIANE_2, "Brodatz", brodatz)
    _hafiane_table("3: Outex", published.HAFIANE_3, "TC10", tc10)


def later_descriptors(tl84: Split | None) -> None:
    _heading("Later descriptors", {"tl84": tl84})
    if tl84:
        table_head("", "tl84")
        for descriptor, figure in published.LATER.items():
            table_row(descriptor, _beside(guo.rate(tl84, descriptor), figure))


def _uncached_rate(descriptor: str, split: Split) -> float:
    return 100 * fl.TextureClassifier(descriptor, threads=1).fit(*split.train).score(*split.test)


def against_mr8(splits: Splits, presets: Iterable[str] = ("lbpv-gm", "mrelbp-clbp")) -> None:
    """Training and testing from decoded images, timed."""
    if not _heading("Guo's MR8 baseline", splits):
        return
    methods = {"MR8": mr8.rate} | {preset: partial(_uncached_rate, preset) for preset in presets}
    table_head("", "test", "per cent correct", "CPU seconds, one thread")
    for (name, split), (method, rate) in product(present(splits).items(), methods.items()):
        with threadpool_limits(1):
            started = time.process_time()
            ours = rate(split)
            seconds = time.process_time() - started
        cell = _beside(ours, published.MR8[name]) if method == "MR8" else f"{ours:.2f}"
        table_row(method, name, cell, f"{seconds:.2f}")
