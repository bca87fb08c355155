"""Files, folders, globs and list files as one list of image paths."""

import glob
import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from unicodedata import normalize

import numpy as np

from fastlbp._io.images.pieces import is_zarr
from fastlbp._io.output.feature_formats import is_feature_npy
from fastlbp._io.volumes.reading import VOLUME_SUFFIXES, is_series

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".bmp", ".gif", ".webp", ".ras", ".sun"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".tif", ".tiff", ".btf", ".svs", ".npy", ".zarr"),
)
_UNREAD_SUFFIXES = (
    *(".avif", ".heic", ".heif", ".jp2", ".jxl", ".tga", ".exr"),
    *(".dcm", ".ndpi", ".czi", ".nd2"),
)
_IMAGE_OR_VOLUME_SUFFIXES = IMAGE_SUFFIXES + VOLUME_SUFFIXES
_LIST_SUFFIXES = (".txt", ".lst")
_LITTER_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})


def find_images(
    sources: str | os.PathLike[str] | Iterable[str | os.PathLike[str]], *, volumes: bool = False
) -> list[str]:
    """List the image files that `sources` stand for, in the order given.

    Parameters
    ----------
    sources : path-like or iterable of path-like
        Each is a file, a folder (searched recursively, in order of name), a glob (``**`` spans folders)
        or a .txt or .lst file with one path a line, relative to that file.
    volumes : bool
        Look for what `read_volume` reads instead. A folder that holds DICOM files is then one volume.

    Returns
    -------
    list of str
        A file that is named but missing stays in the list.

    Raises
    ------
    ValueError
        If a folder, glob or list file yields no image.
    """
    found: list[str] = []
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        found += _expand(os.fspath(source), volumes)
    return found


def _expand(source: str, volumes: bool) -> list[str]:
    if os.path.isdir(source) and not is_one_input(source, volumes):
        found = list(images_under(source, volumes=volumes))
        problem = f"has no files ending in {', '.join(VOLUME_SUFFIXES if volumes else IMAGE_SUFFIXES)}"
    elif _is_pattern(source) and not os.path.lexists(source):
        found, problem = list(dict.fromkeys(_matches(source, volumes))), "matches no image file"
    elif source.lower().endswith(_LIST_SUFFIXES):
        folder = os.path.dirname(source)
        # Windows Explorer's "Copy as path" adds the quotes.
        entries = (line.strip().strip('"') for line in read_text(source).split("\n"))
        found, problem = [resolve(folder, entry) for entry in entries if entry], "lists no paths"
    else:
        return [source]
    if not found:
        raise ValueError(f"no images found: {source} {problem}")
    return found


def has_image_suffix(name: str, volumes: bool | None = None) -> bool:
    """Tell whether `name` ends as an image's file does, or a volume's, or by default either, in any letter case."""
    if volumes is None:
        return name.lower().endswith(_IMAGE_OR_VOLUME_SUFFIXES)
    return name.lower().endswith(VOLUME_SUFFIXES if volumes else IMAGE_SUFFIXES)


def is_one_input(folder: str, volumes: bool) -> bool:
    """Tell whether a folder is itself one image or volume, and so is not to be searched."""
    if is_zarr(folder):
        return True
    if not volumes:
        return False
    # A patient's folder may hold a report or outlines in DICOM, beside the folders of its series.
    _, subfolders, _ = next(os.walk(folder), (folder, [], []))
    return all(map(is_litter, subfolders)) and is_series(folder)


def is_litter(name: str) -> bool:
    """Tell whether a folder's entry is hidden, or was left by an operating system."""
    return name.startswith(".") or name in _LITTER_FOLDERS


def images_under(
    folder: str, ancestors: tuple[str, ...] = (), *, recursive: bool = True, volumes: bool = False
) -> Iterator[str]:
    """Yield the images below `folder` in order of name. Links are followed, but not in circles."""
    real = os.path.realpath(folder)
    if real in ancestors:
        return
    with os.scandir(folder) as entries:
        children = sorted((entry.path, entry.is_dir()) for entry in entries if not is_litter(entry.name))
    if unread := [path for path, _ in children if path.lower().endswith(_UNREAD_SUFFIXES)]:
        warnings.warn(
            f"left out {len(unread)} images of a format that is not read, such as {unread[0]}", stacklevel=2
        )
    if arrays := _feature_files(children):
        warnings.warn(
            f"left out {len(arrays)} .npy files that look like features, such as {min(arrays)}; "
            "to read one as an image, name it",
            stacklevel=2,
        )
    for path, is_folder in children:
        if is_folder and not is_one_input(path, volumes):
            yield from images_under(path, (*ancestors, real), volumes=volumes) if recursive else ()
        elif is_folder or (has_image_suffix(path, volumes) and path not in arrays):
            yield path


def _feature_files(children: list[tuple[str, bool]]) -> set[str]:
    """Return the .npy files among a folder's `children` that hold features and not an image."""
    return {path for path, is_folder in children if not is_folder and _is_feature_matrix(path)}


def _is_feature_matrix(path: str) -> bool:
    """Tell a matrix of histograms from an image: we wrote it, or it is float32 and all its rows have one whole sum."""
    if not path.lower().endswith(".npy"):
        return False
    try:
        if is_feature_npy(path):
            return True
        array = np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError):
        return False  # Reading it as an image will say what is wrong.
    if array.ndim != 2 or array.dtype != np.float32:
        return False
    rows = array[:64]
    rows = rows[np.isfinite(rows).all(axis=1)]  # An unreadable image has a row of NaN.
    sums = rows.sum(axis=1, dtype=np.float64)
    if not len(rows) or rows.min(initial=0) < 0 or rows.max(initial=0) > 1 or np.isin(rows, (0, 1)).all():
        return False
    return bool(np.allclose(sums, max(1, round(sums[0])), rtol=1e-5, atol=0) and np.ptp(rows) > 0)


def _is_pattern(text: str) -> bool:
    return "*" in text or "?" in text or "[" in text


def _matches(pattern: str, volumes: bool) -> Iterator[str]:
    # Leading folders that exist are meant literally, even with brackets in their names.
    root = os.path.dirname(pattern)
    while _is_pattern(root) and not os.path.isdir(root):
        root = os.path.dirname(root)
    suffix = os.path.splitext(pattern)[1]
    names_its_suffix = bool(suffix) and not _is_pattern(suffix)
    matches = glob.glob(glob.escape(root) + pattern[len(root) :], recursive=True)
    for parts, path in sorted((path[len(root) :].split(os.sep), path) for path in matches):
        if not _LITTER_FOLDERS.isdisjoint(parts):
            continue
        if os.path.isdir(path):
            yield from [path] if is_one_input(path, volumes) else images_under(path, volumes=volumes)
        elif names_its_suffix or (has_image_suffix(path, volumes) and not _is_feature_matrix(path)):
            yield path


def resolve(folder: str, entry: str) -> str:
    """Return the path that a list or table in `folder` means by `entry`, whichever system wrote it."""
    path = os.path.join(folder, entry)
    if "\\" not in entry and entry.isascii():
        return path
    # Windows writes backslashes, and macOS writes an accent apart from its letter.
    portable = entry.replace("\\", "/")
    spellings = (entry, portable, normalize("NFC", portable), normalize("NFD", portable))
    return next(filter(os.path.lexists, (os.path.join(folder, spelling) for spelling in spellings)), path)


def read_text(path: str) -> str:
    """Return the text of a UTF-8 file, with every line end as a newline."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text ({error}); save it as UTF-8") from error
    if "\0" in text:
        raise ValueError(f"{path} is not UTF-8 text (it holds NUL characters); save it as UTF-8")
    return text
