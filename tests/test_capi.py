"""Build examples/downstream against the installed package, and run it."""

import importlib
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import fastlbp as fl

IMAGE = np.random.default_rng(0).integers(0, 256, (70, 90), np.uint8)
SIGNED = np.random.default_rng(1).integers(-(2**15), 2**15, IMAGE.shape, np.int16)
MASK = np.random.default_rng(2).choice(np.uint8([0, 1, 128, 255]), IMAGE.shape)


def built(project, name, folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
        for command in (["setup", "-Doptimization=0", folder, project], ["compile", "-C", folder]):
            subprocess.run([sys.executable, "-m", "mesonbuild.mesonmain", *command], check=True)
        patch.syspath_prepend(folder)
        return importlib.import_module(name)


@pytest.fixture(scope="module")
def texture(tmp_path_factory):
    return built(
        Path(__file__).parents[1] / "examples/downstream", "texture", tmp_path_factory.mktemp("build")
    )


@pytest.mark.parametrize("image", [IMAGE, IMAGE.T, IMAGE[::-1, ::2], SIGNED, SIGNED.T[::-1]])
def test_codes_and_counts_are_those_of_python(texture, image):
    ring = texture.Ring(16, 2)
    assert np.array_equal(ring.codes(image), fl.lbp(image, 16, 2, "riu2"))
    assert np.array_equal(ring.histogram(image), fl.histogram(image, fl.LBP(16, 2), normalize=False))


@pytest.mark.parametrize("image", [IMAGE, SIGNED, SIGNED.astype(np.float32)], ids=lambda image: image.dtype)
@pytest.mark.parametrize("mask", [MASK, np.asfortranarray(MASK)[::-1], 0 * MASK])
def test_counts_under_a_mask_are_those_of_python(texture, image, mask):
    expected = fl.histogram(image, fl.LBP(16, 2), mask=mask, normalize=False)
    assert np.array_equal(texture.Ring(16, 2).histogram(image, mask), expected)


def test_a_nan_is_missing_only_where_the_mask_leaves_it_out(texture):
    image, mask, ring = IMAGE.astype(np.float32), MASK.copy(), texture.Ring(8, 1)
    image[30, 40], mask[30, 40] = np.nan, 0
    assert np.array_equal(
        ring.histogram(image, mask), fl.histogram(image, fl.LBP(), mask=mask, normalize=False)
    )
    mask[30, 40] = 1
    for marks in (mask, None):
        with pytest.raises(ValueError, match="status -2"):
            ring.histogram(image, marks)


def test_a_module_built_on_version_1_still_runs(tmp_path):
    project, fixture = tmp_path / "project", Path(__file__).parent / "capi_v1"
    shutil.copytree(fixture, project)
    (project / "fastlbp").mkdir()  # Cython finds these declarations in place of today's.
    (project / "fastlbp/__init__.py").touch()
    (project / "capi.pxd").rename(project / "fastlbp/capi.pxd")
    module = built(project, "on_version_1", tmp_path / "build")
    assert module.versions() == (1, 2)
    for pixel_type, dtype in enumerate([np.uint8, np.uint16, np.float32, np.float64]):
        image = IMAGE.astype(dtype)
        labels, counts = module.describe(image, pixel_type)
        assert np.array_equal(labels, fl.lbp(image, 8, 1, "riu2"))
        assert np.array_equal(counts, fl.histogram(image, fl.LBP(), normalize=False))
    assert module.chi2(np.float32([0.9, 0.1]), np.float32([0.5, 0.5])) == pytest.approx(0.381, abs=1e-3)


def test_chi2(texture):
    assert texture.chi2(np.float32([0.9, 0.1]), np.float32([0.5, 0.5])) == pytest.approx(0.381, abs=1e-3)
    assert np.isnan(texture.chi2(np.float32([-1]), np.float32([1])))


def test_bad_arguments_are_refused(texture):
    with pytest.raises(ValueError, match="points must be"):
        texture.Ring(0, 1)
    with pytest.raises(ValueError, match="status -1"):
        texture.Ring(8, 1).histogram(IMAGE[:2])
