"""What the tests of the command line share."""

import csv
import io

import pytest
from PIL import Image

from fastlbp.cli import main
from fastlbp.samples import texture

CLASSES = ["=canvas", "cloud", "spots"]


@pytest.fixture(name="run")
def run_fixture(capsys, tmp_path, monkeypatch):
    """In a folder with the data set `set`. Gives the exit status, the output and the errors."""
    monkeypatch.chdir(tmp_path)
    for label in CLASSES:
        (tmp_path / "set" / label).mkdir(parents=True)
        for seed in range(5):
            Image.fromarray(texture(label.lstrip("="), 64, seed=seed)).save(f"set/{label}/{seed}.png")
    return lambda line: (main(line.split()), *capsys.readouterr())


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))
