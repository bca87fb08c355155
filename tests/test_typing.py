"""A type checker accepts the public functions' real arguments, and refuses wrong ones."""

import os
import re
import subprocess
import sys
from pathlib import Path

RIGHT = """
import pathlib
import numpy as np
from PIL import Image
import fastlbp as fl

image = np.zeros((9, 9), np.uint8)
fl.lbp(image, 16, 2.5, "riu2", border="edge")
fl.lbp(Image.new("L", (9, 9)))
fl.histogram(pathlib.Path("a.png"), fl.LBP(8, 1, "u2") + 0.5 * fl.MBP(), mask=image > 0)
fl.extract((fl.open_image(name) for name in ["a.tif"]), "multiscale", on_error="nan").sum()
fl.TextureClassifier(method="nearest").fit([image, "a.png"], ["a", 1]).predict(np.stack([image]))
fl.Index(image, "l2").search(image)
"""
WRONG = """
fl.lbp(3.0)
fl.lbp(image, mapping="uniform")
fl.LBP(border="mirror")
fl.extract([3.0], "lbp")
fl.nearest(image, image, metric="cosine")
fl.TextureClassifier(method="forest")
fl.no_such_name
"""


def test_mypy_refuses_each_wrong_line_and_no_other(tmp_path):
    (tmp_path / "program.py").write_text(RIGHT + WRONG)
    environment = os.environ | {"MYPYPATH": str(Path(__file__).parent.parent / "src")}
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "program.py"]
    report = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
    )
    lines = (RIGHT + WRONG).split("\n")
    refused = [lines[int(number) - 1] for number in re.findall(r"program.py:(\d+): error", report.stdout)]
    assert list(dict.fromkeys(refused)) == WRONG.strip().split("\n"), report.stdout
