import os

import numpy as np
import pytest
from PIL import Image

from fastlbp._io.images import large
from fastlbp._io.output.overwriting import refuse_overwriting


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", np.zeros((8, 8), np.uint8))
    np.save("b.npy", np.zeros((8, 8), np.uint8))


def is_refused(output, *inputs):
    try:
        refuse_overwriting(output, *inputs)
    except ValueError as error:
        assert "is also an input" in str(error)
        return True
    return False


def test_every_name_of_a_file():
    os.symlink("a.npy", "soft.npy")
    os.link("a.npy", "hard.npy")
    for name in ("./a.npy", "soft.npy", "hard.npy"):
        assert is_refused(name, None, ["b.npy", "a.npy"]) and is_refused("a.npy", np.array([name]))
    assert not is_refused("b.npy", "a.npy", "gone.npy") and not is_refused("new.npy", "a.npy")
    assert not is_refused(None, "a.npy") and not is_refused(np.zeros(3), "a.npy")


def test_memory_maps_and_their_views():
    mapped = np.load("a.npy", mmap_mode="r+")
    for view in (mapped, np.asarray(mapped)[2:].T, np.ma.masked_array(mapped)):
        assert is_refused("a.npy", view) and is_refused(view, "a.npy") and is_refused(view, mapped)
    assert not is_refused("a.npy", mapped.copy()) and not is_refused(mapped[:4], mapped[4:])
    assert not is_refused(np.load("a.npy", mmap_mode="c"), "a.npy")


def test_opened_images(monkeypatch):
    monkeypatch.setattr(large, "SMALL_PIXELS", 1)
    assert is_refused("a.npy", large.open_image("a.npy"))
    Image.new("L", (4, 4)).save("a.png")
    with Image.open("a.png") as image:
        assert is_refused("a.png", image) and not is_refused("a.png", image.copy())


def test_zarr_folders():
    zarr = pytest.importorskip("zarr")
    group = zarr.open_group("g.zarr", mode="w")
    image, other = (group.create_array(name, shape=(4, 4), dtype="u1") for name in "01")
    assert is_refused("g.zarr/0/new.npy", image) and is_refused("g.zarr/new.npy", "g.zarr")
    assert is_refused(image, "g.zarr/0") and not is_refused(other, image)
