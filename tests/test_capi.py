"""Build examples/downstream against the installed package, and run it."""

import importlib
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import fastlbp as fl

IMAGE = np.random.default_rng(0).integers(0, 256, (70, 90), np.uint8)


@pytest.fixture(scope="module")
def texture(tmp_path_factory):
    build, example = tmp_path_factory.mktemp("downstream"), Path(__file__).parents[1] / "examples/downstream"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
        for command in (["setup", "-Doptimization=0", build, example], ["compile", "-C", build]):
            subprocess.run([sys.executable, "-m", "mesonbuild.mesonmain", *command], check=True)
        patch.syspath_prepend(build)
        return importlib.import_module("texture")


@pytest.mark.parametrize("image", [IMAGE, IMAGE.T, IMAGE[::-1, ::2]])
def test_codes_and_counts_are_those_of_python(texture, image):
    ring = texture.Ring(16, 2)
    assert np.array_equal(ring.codes(image), fl.lbp(image, 16, 2, "riu2"))
    assert np.array_equal(ring.histogram(image), fl.histogram(image, fl.LBP(16, 2), normalize=False))


def test_chi2(texture):
    assert texture.chi2(np.float32([0.9, 0.1]), np.float32([0.5, 0.5])) == pytest.approx(0.381, abs=1e-3)
    assert np.isnan(texture.chi2(np.float32([-1]), np.float32([1])))


def test_bad_arguments_are_refused(texture):
    with pytest.raises(ValueError, match="points must be"):
        texture.Ring(0, 1)
    with pytest.raises(ValueError, match="status -1"):
        texture.Ring(8, 1).histogram(IMAGE[:2])
