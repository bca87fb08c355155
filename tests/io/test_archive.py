import io
import os
import zipfile
from contextlib import suppress

import numpy as np
import pytest

from fastlbp._io.output.archive import atomic, read_archive, write_archive

ARRAYS = {"a": np.arange(6.0).reshape(2, 3).T, "text": np.array(["é", ""]), "none": np.zeros((0, 2))}


@pytest.fixture
def path(tmp_path):
    write_archive(tmp_path / "model", "model", 2, {"k": [1, "é"]}, ARRAYS)
    return tmp_path / "model"


def test_atomic_keeps_the_earlier_file_after_an_interruption(path):
    before = path.read_bytes()
    with pytest.raises(KeyboardInterrupt), atomic(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert path.read_bytes() == before
    assert os.listdir(path.parent) == ["model"]


def test_atomic_permissions_and_links(path):
    plain, link = path.with_name("plain"), path.with_name("link")
    plain.touch()
    assert path.stat().st_mode == plain.stat().st_mode
    plain.chmod(0o600)
    private = plain.stat().st_mode
    link.symlink_to(plain)
    with atomic(link) as file:
        file.write(b"new")
    assert (plain.read_bytes(), plain.stat().st_mode) == (b"new", private)


def test_round_trip(path):
    version, header, arrays = read_archive(path, "model", 3)
    assert (version, header, list(arrays)) == (2, {"k": [1, "é"]}, list(ARRAYS))
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(arrays[name], array, strict=True)


def test_wrong_kind_newer_and_foreign(path):
    with pytest.raises(ValueError, match="a fastlbp model file, not a features file"):
        read_archive(path, "features", 2)
    with pytest.raises(ValueError, match=r"version 2.*upgrade"):
        read_archive(path, "model", 1)
    np.savez(path.with_name("other.npz"), a=1)
    with pytest.raises(ValueError, match="not a fastlbp model file"):
        read_archive(path.with_name("other.npz"), "model", 2)


def test_damage_is_an_error_or_harmless(path):
    data, intact = path.read_bytes(), repr(read_archive(path, "model", 2))
    for position in range(0, len(data), 3):
        path.write_bytes(data[:position] + bytes([data[position] ^ 0xFF]) + data[position + 1 :])
        with suppress(ValueError):
            assert repr(read_archive(path, "model", 2)) == intact


@pytest.mark.parametrize(("dtype", "length"), [("<f8", 10**13), ("|O", 1)])
def test_giant_and_pickled_arrays_are_refused(path, dtype, length):
    member = io.BytesIO()
    np.lib.format.write_array_header_1_0(member, {"descr": dtype, "fortran_order": False, "shape": (length,)})
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = b""
        archive.writestr("extra.npy", member.getvalue() + bytes(8))
    with pytest.raises(ValueError, match=r"claims shape|allow_pickle"):
        read_archive(path, "model", 2)


@pytest.mark.parametrize("arrays", [{"a": np.array([None])}, {"version": np.zeros(1)}])
def test_unwritable_arrays(path, arrays):
    with pytest.raises(ValueError, match="arrays must not"):
        write_archive(path, "model", 1, {}, arrays)
