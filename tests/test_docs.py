"""The manual's examples run, and its links lead somewhere."""

import doctest
import importlib
import importlib.util
import pkgutil
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import fastlbp

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "Agg")
    code = [
        block
        for block in blocks(page, "python")
        if "import torch" not in block or importlib.util.find_spec("torch")
    ]
    commands = [["-c", "\n".join(code)]]
    if page.name == "cli.md":
        commands += [
            ["-m", *shlex.split(line)] for block in blocks(page, "sh") for line in block.splitlines()
        ]
    for command in commands:
        result = subprocess.run(
            [sys.executable, *command], cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_docstring_examples():
    names = [module.name for module in pkgutil.walk_packages(fastlbp.__path__, "fastlbp.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names if "._core" not in name]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 10


def test_every_public_name_is_in_the_manual():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    missing = {name for name in fastlbp.__all__ if getattr(fastlbp, name).__name__ not in manual}
    assert missing == set()
