"""Files that appear whole or not at all, and versioned archives of arrays and JSON."""

from __future__ import annotations

import errno
import glob
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from zipfile import ZipFile

    from _typeshed import SupportsWrite
    from numpy.typing import NDArray

_RESERVED = ("kind", "version", "header")
_BEST_DEFLATE_RATIO = 1032


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Give a binary file that replaces `path` only if the block ends without an exception.

    Parameters
    ----------
    path : path-like
        If it exists, its permissions are kept; if it is a link, the file that it points to is replaced.
    """
    check_output(path)
    target = Path(path).resolve()
    scratch = Path(f"{_scratch_prefix(target)}{os.urandom(4).hex()}.tmp")
    try:
        with naming_full_disk(path), open(scratch, "xb") as file:
            with suppress(OSError):  # There is no earlier file, or the file system has no permissions.
                scratch.chmod(target.stat().st_mode & 0o777)
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def naming_full_disk(path: str | os.PathLike[str]) -> Iterator[None]:
    """Add `path` to the error of a write that found no room. The system's own error names no file."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(error.errno, os.strerror(error.errno), os.fspath(path)) from error
        raise


def check_output(path: str | os.PathLike[str]) -> None:
    """Raise an OSError that names `path` if `atomic` could not write it."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "The output's folder does not exist", os.fspath(path))
    if target.exists() and not target.is_file():
        raise FileExistsError(errno.EEXIST, "The output is a folder or a device, not a file", os.fspath(path))
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(errno.EACCES, "The output's folder is not writable", os.fspath(path))


def remove_scratch(path: str | os.PathLike[str]) -> None:
    """Remove what a process killed inside ``atomic(path)`` left. Nobody else may be writing `path`."""
    for scratch in glob.glob(f"{glob.escape(_scratch_prefix(Path(path).resolve()))}{'[0-9a-f]' * 8}.tmp"):
        os.unlink(scratch)


def _scratch_prefix(target: Path) -> str:
    return os.fspath(target.with_name(f".{target.name}."))


class Streamed(NamedTuple):
    """An array that arrives in blocks along its first axis."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    blocks: Iterable[Any]


def write_npy(file: SupportsWrite[bytes], array: NDArray[Any] | Streamed) -> None:
    """Write an array in the .npy format."""
    if not isinstance(array, Streamed):
        np.lib.format.write_array(file, array, allow_pickle=False)
        return
    header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
    np.lib.format.write_array_header_1_0(file, header)
    for block in array.blocks:
        file.write(np.asarray(block, array.dtype).tobytes())


def write_archive(
    path: str | os.PathLike[str],
    kind: str,
    version: int,
    header: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any] | Streamed],
) -> None:
    """Write arrays and JSON atomically as an .npz. The same content always gives the same bytes.

    Parameters
    ----------
    path : path-like
        Used as it is: no suffix is added.
    kind : str
        What the file holds, such as ``"model"``.
    version : int
        The version of that kind's layout.
    header : mapping
        Anything that JSON can hold.
    arrays : mapping of str to ndarray
        Not of objects, and not named ``kind``, ``version`` or ``header``.
    """
    import zipfile

    for name, array in arrays.items():
        if name in _RESERVED or array.dtype.hasobject:
            raise ValueError(
                f"arrays must not hold objects or be named {_RESERVED}, got {name!r} of {array.dtype}"
            )
    about = dict(zip(_RESERVED, map(np.array, (kind, version, json.dumps(header))), strict=True))
    with atomic(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in {**about, **arrays}.items():
            # A bare ZipInfo carries a fixed date.
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                write_npy(member, array)
        archive.comment = b"%d" % len(archive.namelist())


def read_archive(
    path: str | os.PathLike[str], kind: str, newest_version: int
) -> tuple[int, dict[str, Any], dict[str, NDArray[Any]]]:
    """Read what `write_archive` wrote. Nothing is ever unpickled.

    Parameters
    ----------
    path : path-like
    kind : str
        The kind that the file must have.
    newest_version : int
        The newest version that the caller understands.

    Returns
    -------
    version : int
    header : dict
    arrays : dict of str to ndarray

    Raises
    ------
    ValueError
        If the file is damaged, foreign, of another kind, or newer.
    """
    import zipfile

    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        with _expecting(path, kind):
            archive = zipfile.ZipFile(file)
            found, stamp, text = (_read_member(archive, name, size).item() for name in _RESERVED)
            version, header = int(stamp), dict(json.loads(text))
        if found != kind:
            raise ValueError(f"{path} is a fastlbp {found} file, not a {kind} file")
        if version > newest_version:
            raise ValueError(
                f"{path} has format version {version}, newer than the {newest_version} that this fastlbp "
                "reads; upgrade fastlbp"
            )
        with _expecting(path, kind):
            names = [name.removesuffix(".npy") for name in archive.namelist()]
            # A zip file's directory has no checksum, so damage there can hide members.
            if archive.comment.isdigit() and int(archive.comment) != len(names):
                raise ValueError("some arrays are missing")
            arrays = {name: _read_member(archive, name, size) for name in names if name not in _RESERVED}
    return version, header, arrays


@contextmanager
def _expecting(path: str | os.PathLike[str], kind: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy's header parser each have errors of their own.
        raise ValueError(f"{path} is damaged or not a fastlbp {kind} file: {error}") from error


def _read_member(archive: ZipFile, name: str, archive_size: int) -> NDArray[Any]:
    npy = np.lib.format
    info = archive.getinfo(f"{name}.npy")
    with archive.open(info) as member:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(member) == (1, 0) else npy.read_array_header_2_0
        )
        shape, _, dtype = read_header(member)
        claimed = member.tell() + math.prod(shape) * max(dtype.itemsize, 1)
        possible = archive_size * (_BEST_DEFLATE_RATIO if info.compress_type else 1)
        if claimed != info.file_size or claimed > possible:
            raise ValueError(f"{name!r} claims shape {shape} of {dtype}, which is not what is stored")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)
