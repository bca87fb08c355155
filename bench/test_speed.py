"""The speed table on pytest-benchmark, for saving and comparing runs: ``pytest bench --benchmark-autosave``."""

import tempfile
from pathlib import Path

import pytest

from bench.headline import races

SCRATCH = tempfile.TemporaryDirectory()  # the files must exist when the races are listed


@pytest.mark.benchmark(max_time=0.3, min_rounds=3)
@pytest.mark.parametrize("runner", ["ours", "theirs"])
@pytest.mark.parametrize("race", list(races(Path(SCRATCH.name))), ids=lambda race: race.work)
def test_race(benchmark, race, runner):
    benchmark.group = f"{race.work}, against {race.baseline}"
    assert benchmark(getattr(race, runner)) is not None
