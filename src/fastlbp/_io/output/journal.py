"""The rows of an unfinished run, kept so that the run can be killed at any moment.

A journal is one line of JSON that identifies the run, then one record of fixed size per row. Records are
only appended and each ends in its checksum, so whatever precedes the first bad one is good.
"""

from __future__ import annotations

import json
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from fastlbp._io.output.archive import naming_full_disk

if TYPE_CHECKING:
    from numpy.typing import NDArray

_BLOCK_BYTES = 1 << 22
_BLOCK_ROWS = 4096


class Journal:
    """A journal, locked against other runs until it is closed or the process ends.

    Parameters
    ----------
    path : str
    width : int
        Features per row.
    identity : dict of str to str
        Digests of all that must be the same for a run to continue another, by what to call it if it is not.
    resume : bool
        Keep the good rows of an earlier run instead of starting again. Otherwise the earlier journal
        stays until this run has a row that is ok, so that a mistyped path loses nothing.
    """

    def __init__(self, path: str, width: int, identity: dict[str, str], resume: bool) -> None:
        self.path = path
        self.rows = 0
        self.failed: list[int] = []
        self.has_counts = False
        self._record = np.dtype(
            [("features", "<f4", (width,)), ("count", "<i8"), ("ok", "?"), ("checksum", "<u4")]
        )
        self.block_rows = max(1, min(_BLOCK_ROWS, _BLOCK_BYTES // self._record.itemsize))
        self._heading = heading = json.dumps(identity).encode() + b"\n"
        self._start = len(heading)
        self._file = _open_locked(path)
        try:
            self._file.seek(0)
            earlier = self._file.readline(1 << 16)
            self._keeps_earlier = bool(earlier) and not resume
            if self._keeps_earlier:
                return
            if earlier == heading:
                self._recover()
            elif heading.startswith(earlier):  # No journal, or one cut short before its first row.
                self._start_again()
            else:
                raise ValueError(
                    f"cannot resume from {path}: {_difference(earlier, identity)}; "
                    "run without resume to start again"
                )
        except BaseException:
            with suppress(OSError):
                self._file.close()
            raise

    @property
    def is_empty(self) -> bool:
        """Judged by the file, since an interruption can come between writing rows and counting them."""
        return os.fstat(self._file.fileno()).st_size <= self._start

    def append(self, features: NDArray[Any], ok: NDArray[np.bool_], counts: NDArray[Any] | None) -> None:
        """Store the next rows. Those that are not `ok` become NaN."""
        records = self._records(features, ok, counts)
        if self._keeps_earlier and ok.any():
            self._start_again()
        if not self._keeps_earlier:
            self._write(records.tobytes())
        self._count(records)

    def blocks(self) -> Iterator[NDArray[np.void]]:
        """Yield the records, `block_rows` at a time, with the fields ``features``, ``count`` and ``ok``."""
        if self._keeps_earlier:  # Every row so far has failed, and none is on disk.
            for start in range(0, self.rows, self.block_rows):
                yield self._records(np.nan, np.zeros(min(self.block_rows, self.rows - start), bool), None)
            return
        self._file.seek(self._start)
        while data := self._file.read(self.block_rows * self._record.itemsize):
            yield np.frombuffer(data, self._record, len(data) // self._record.itemsize)

    def close(self, remove: bool) -> None:
        """Release the journal, and delete it if `remove` and it is this run's."""
        with naming_full_disk(self.path), self._file:
            if sys.platform == "win32":  # It cannot delete an open file.
                self._file.close()
            if remove and not self._keeps_earlier:
                with suppress(FileNotFoundError):
                    os.unlink(self.path)

    def _records(self, features: Any, ok: NDArray[np.bool_], counts: NDArray[Any] | None) -> NDArray[np.void]:
        records = np.zeros(len(ok), self._record)
        records["features"], records["ok"] = features, ok
        records["features"][~ok] = np.nan
        records["count"] = -1 if counts is None else np.where(ok, counts, 0)
        records["checksum"] = _checksums(records)
        return records

    def _start_again(self) -> None:
        self._file.truncate(0)
        self._write(self._heading)
        if self._keeps_earlier:
            for records in self.blocks():
                self._write(records.tobytes())
        self._keeps_earlier = False

    def _write(self, data: bytes) -> None:
        with naming_full_disk(self.path):
            self._file.write(data)
            self._file.flush()

    def _recover(self) -> None:
        for records in self.blocks():
            bad = np.flatnonzero(records["checksum"] != _checksums(records))
            self._count(records[: bad[0]] if bad.size else records)
            if bad.size:
                break
        self._file.truncate(self._start + self.rows * self._record.itemsize)
        self._file.seek(0, os.SEEK_END)

    def _count(self, records: NDArray[np.void]) -> None:
        self.failed += (self.rows + np.flatnonzero(~records["ok"])).tolist()
        self.has_counts |= bool((records["count"] >= 0).any())
        self.rows += len(records)


def _checksums(records: NDArray[np.void]) -> NDArray[np.uint32]:
    payloads = records.view(np.uint8).reshape(-1, records.itemsize)[:, :-4]
    return np.fromiter((zlib.crc32(payload.data) for payload in payloads), np.uint32, len(records))


def _difference(heading: bytes, identity: dict[str, str]) -> str:
    try:
        earlier = dict(json.loads(heading))
    except (ValueError, TypeError):
        earlier = {}
    changed = [name for name, digest in identity.items() if earlier.get(name, digest) != digest]
    return f"the {' and the '.join(changed)} changed" if changed else "it is damaged or of another version"


def _open_locked(path: str) -> BinaryIO:
    file = open(path, "a+b")  # noqa: SIM115
    try:
        if sys.platform == "win32":
            import msvcrt

            file.seek(0)
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # A run that was just finishing may have deleted the file between our opening and locking it.
        if not os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
            raise BlockingIOError
    except OSError as error:
        file.close()
        busy = isinstance(error, BlockingIOError | PermissionError | FileNotFoundError)
        raise OSError(
            f"cannot lock {path}: {'another run is writing this output' if busy else error}"
        ) from error
    return file
