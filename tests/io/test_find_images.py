import os
from pathlib import Path

import pytest

from fastlbp._io.datasets.paths import find_images

IMAGES = ["B.PNG", "a/1.jpg", "a/c/2.TIFF", "s[1]/x[1].png", "é.png"]
LITTER = ["Thumbs.db", ".DS_Store", "._B.PNG", ".git/3.png", "__MACOSX/4.png", "a/notes.txt"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in IMAGES + LITTER:
        path = Path("data", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def found(sources):
    return [Path(path).relative_to("data").as_posix() for path in find_images(sources)]


def test_folder():
    assert found("data") == found(Path("data")) == IMAGES


def test_links_are_followed_but_not_in_circles():
    Path("elsewhere").mkdir()
    Path("elsewhere/5.png").touch()
    os.symlink("../elsewhere", "data/ü")
    os.symlink("..", "data/a/up")
    assert found("data") == [*IMAGES, "ü/5.png"]


def test_a_zarr_array_is_one_image():
    Path("data/a/c/zarr.json").touch()
    assert found("data/a") == found("data/a/*") == ["a/1.jpg", "a/c"]
    assert found("data/a/c") == ["a/c"]


def test_globs():
    assert found("data/**") == found("data/*") == IMAGES
    assert found("data/**/*.png") == ["s[1]/x[1].png", "é.png"]
    assert found("data/s[1]/*.png") == found("data/s[1]/x[1].png") == ["s[1]/x[1].png"]


def test_order_repeats_and_missing_files_are_kept():
    names = ["é.png", "gone.png", "B.PNG", "é.png"]
    assert found(f"data/{name}" for name in names) == names


def test_list_file():
    Path("data/LIST.TXT").write_bytes('\ufeffe\u0301.png\r\n\r\n "a\\1.jpg" \r\ngone.png'.encode())
    assert found("data/LIST.TXT") == ["é.png", "a/1.jpg", "gone.png"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_list_file_in_another_encoding(encoding):
    Path("list.txt").write_text("é.png", encoding=encoding)
    with pytest.raises(ValueError, match=r"list\.txt is not UTF-8"):
        find_images("list.txt")


@pytest.mark.parametrize("source", ["empty", "data/*.gif", "data/a/notes.txt"])
def test_a_source_without_images_is_an_error(source):
    os.mkdir("empty")
    with pytest.raises(ValueError, match="no images found"):
        find_images(source)
