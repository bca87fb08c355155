"""Compute reductions and statistics in as many passes over the pixels as the statistics need."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastlbp._core.plan.graph import Reduction, Statistic
from fastlbp._core.plan.program import build_pass, statistics_of
from fastlbp._core.run.passes import Pass, RunContext
from fastlbp._core.run.stacks import Floats, ImageStack
from fastlbp._core.run.volumes import run_on_volumes


def _pass_number(node: Reduction | Statistic) -> int:
    """The pass in which a reduction is taken, or after which a statistic is known."""
    if isinstance(node, Statistic):
        return max(map(_pass_number, node.sources))
    return 1 + max(map(_pass_number, statistics_of([node])), default=-1)


class Schedule:
    """Everything that some reductions and statistics need. Each is taken in the earliest pass that it can be."""

    def __init__(self, wanted: Sequence[Reduction | Statistic]) -> None:
        slots: dict[Reduction | Statistic, int] = {}

        def add(node: Reduction | Statistic) -> None:
            for source in node.sources if isinstance(node, Statistic) else statistics_of([node]):
                add(source)
            slots.setdefault(node, len(slots))

        for node in wanted:
            add(node)
        self._slots = len(slots)
        self._wanted = [slots[node] for node in wanted]
        self._steps = []
        for number in range(1 + max(map(_pass_number, slots))):
            due = [node for node in slots if _pass_number(node) == number]
            reductions = [node for node in due if isinstance(node, Reduction)]
            ends = np.cumsum([1 + reduction.width for reduction in reductions]).tolist()
            needs = [slots[statistic] for statistic in statistics_of(reductions)]
            takes = [
                (slots[t], slice(end - 1 - t.width, end)) for t, end in zip(reductions, ends, strict=True)
            ]
            derives = [
                (slots[s], s.formula, [slots[x] for x in s.sources]) for s in due if isinstance(s, Statistic)
            ]
            self._steps.append((build_pass(reductions), needs, takes, derives))

    def run(self, stacks: list[ImageStack], context: RunContext, pooled: bool = False) -> list[Floats]:
        """The values that were wanted. If `pooled`, the last pass adds all ROIs into one row."""
        values: list[Any] = [None] * self._slots
        run_pass = Pass.run if stacks[0].slices is None else run_on_volumes
        for step in self._steps:
            one_pass, needs, takes, derives = step
            statistics = np.column_stack([values[slot] for slot in needs]) if needs else None
            totals = run_pass(one_pass, stacks, statistics, context, pooled and step is self._steps[-1])
            for slot, columns in takes:
                values[slot] = totals[:, columns]
            for slot, formula, sources in derives:
                values[slot] = formula(*(values[source] for source in sources))
        return [values[slot] for slot in self._wanted]
