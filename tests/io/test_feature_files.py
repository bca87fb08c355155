import csv
import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fastlbp._io.output import journal
from fastlbp._io.output.archive import write_archive
from fastlbp._io.output.csv_text import csv_line, terminal_text, text_cell
from fastlbp._io.output.feature_files import FeatureWriter, load_features
from fastlbp._io.output.feature_formats import is_feature_npy

PATHS = ["a.png", "=1+1.png", 'é, "b"\n.png', "gone.png", "a.png"]
NAMES = ["lbp(8,1)[0]", "x", "y"]
DESCRIPTOR = {"kind": "lbp", "points": 8}
OK = np.array([True, True, True, False, True])
FEATURES = np.where(OK[:, None], np.random.default_rng(0).random((5, 3), np.float32) ** 9, np.nan)
BOXES = np.arange(20).reshape(5, 4)


@pytest.fixture(autouse=True)
def small_blocks_in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(journal, "_BLOCK_ROWS", 2)


def writer(path, **changes):
    return FeatureWriter(path, **{"paths": PATHS, "names": NAMES, "descriptor": DESCRIPTOR, **changes})


def run(path, **changes):
    with writer(path, **changes) as out:
        out.append(np.nan_to_num(FEATURES[out.done :]), OK[out.done :])
    return out


def interrupt(path):
    with pytest.raises(KeyboardInterrupt), writer(path) as out:
        out.append(FEATURES[:4], OK[:4])
        raise KeyboardInterrupt


def test_npz():
    assert run("f.NPZ", boxes=BOXES).failed == [3]
    assert os.listdir() == ["f.NPZ"]
    loaded = load_features("f.NPZ")
    assert (loaded.paths, loaded.names, loaded.descriptor) == (PATHS, NAMES, DESCRIPTOR)
    with np.load("f.NPZ") as plain:
        assert (plain["paths"].tolist(), plain["version"]) == (PATHS, 1)
        for name, expected in {"features": FEATURES, "ok": OK, "boxes": BOXES}.items():
            np.testing.assert_array_equal(plain[name], expected)
            np.testing.assert_array_equal(getattr(loaded, name), expected)


def test_npy():
    run("f.npy")
    np.testing.assert_array_equal(np.load("f.npy"), FEATURES, strict=True)


def test_csv():
    run("f.csv", boxes=BOXES)
    with open("f.csv", newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["path", "ok", "top", "left", "bottom", "right", *NAMES]
    cells = np.array(rows)
    assert cells[:, 0].tolist() == [PATHS[0], "'=1+1.png", *PATHS[2:]]
    np.testing.assert_array_equal(cells[:, 1] == "True", OK)
    np.testing.assert_array_equal(cells[:, 2:6].astype(int), BOXES)
    np.testing.assert_array_equal(cells[:, 6:].astype(np.float32), FEATURES)


def test_parquet():
    parquet = pytest.importorskip("pyarrow.parquet")
    run("f.parquet", boxes=BOXES)
    table = parquet.read_table("f.parquet")
    about, columns = json.loads(table.schema.metadata[b"fastlbp"]), table.to_pydict()
    assert (about["version"], about["names"], about["descriptor"]) == (1, NAMES, DESCRIPTOR)
    assert (columns["path"], columns["ok"], columns["left"]) == (PATHS, OK.tolist(), BOXES[:, 1].tolist())
    np.testing.assert_array_equal(columns["features"], FEATURES)


def test_no_rows():
    with writer("f.npz", paths=[]) as out:
        out.append(FEATURES[:0], OK[:0])
    assert load_features("f.npz").features.shape == (0, 3)


def test_version_1_file_stays_readable():
    loaded = load_features(Path(__file__).with_name("features_v1.npz"))
    assert (loaded.paths, loaded.names, loaded.descriptor) == (["a.png", "b.png"], ["x", "y"], DESCRIPTOR)
    assert (loaded.ok.tolist(), loaded.boxes) == ([True, False], None)
    np.testing.assert_array_equal(loaded.features, [[0.25, 0.75], [np.nan, np.nan]])


@pytest.mark.parametrize(("version", "message"), [(2, "newer"), (1, "no array 'features'")])
def test_newer_or_incomplete_file(version, message):
    write_archive("f.npz", "features", version, {}, {})
    with pytest.raises(ValueError, match=message):
        load_features("f.npz")


@pytest.mark.parametrize("path", ["f.npz", "f.npy", "f.csv", "f.parquet"])
def test_resume_gives_the_same_bytes(path):
    if path.endswith("parquet"):
        pytest.importorskip("pyarrow")
    assert run(path, resume=True).done == 0
    expected = Path(path).read_bytes()
    Path(path).write_bytes(b"earlier")
    interrupt(path)
    assert Path(path).read_bytes() == b"earlier"
    out = run(path, resume=True)
    assert (out.done, out.failed, os.listdir()) == (4, [3], [path])
    assert Path(path).read_bytes() == expected


def test_resume_from_a_journal_cut_or_zeroed_anywhere():
    interrupt("f.npy")
    data, done = Path("f.npy.journal").read_bytes(), set()
    for size in range(0, len(data), 7):
        Path("f.npy.journal").write_bytes(data[:size] + bytes(40 * (b"\n" in data[:size])))
        done.add(run("f.npy", resume=True).done)
        np.testing.assert_array_equal(np.load("f.npy"), FEATURES)
    assert done == {0, 1, 2, 3}


def test_resume_after_a_kill_while_publishing():
    script = f"""if True:
        import os, numpy as np
        from fastlbp._io.output.feature_files import FeatureWriter
        os.fsync = lambda _: os.kill(os.getpid(), 9)
        with FeatureWriter("f.npy", {PATHS!a}, {NAMES}, {DESCRIPTOR}) as out:
            out.append(np.ones((5, 3)), [True] * 5)
    """
    subprocess.run([sys.executable, "-c", script], check=False)
    assert not os.path.exists("f.npy")
    assert (run("f.npy", resume=True).done, os.listdir()) == (5, ["f.npy"])
    assert (np.load("f.npy") == 1).all()


@pytest.mark.parametrize(
    ("changes", "what"),
    [
        ({"paths": PATHS[::-1]}, "input files"),
        ({"descriptor": {"kind": "var"}}, "descriptor"),
        ({"settings": {"step": 2}}, "settings"),
        ({"boxes": BOXES}, "windows"),
    ],
)
def test_resume_refuses_another_run_and_keeps_the_journal(changes, what):
    interrupt("f.npz")
    with pytest.raises(ValueError, match=f"the {what} changed"):
        writer("f.npz", resume=True, **changes)
    assert run("f.npz", resume=True).done == 4


def test_resume_refuses_a_modified_input():
    Path("a.png").touch()
    interrupt("f.npz")
    os.utime("a.png", (0, 0))
    with pytest.raises(ValueError, match="the input files changed"):
        writer("f.npz", resume=True)
    assert run("f.npz").done == 0


def test_a_second_run_is_refused():
    with writer("f.npy") as out:
        out.append(FEATURES, OK)
        with pytest.raises(OSError, match="another run"):
            writer("f.npy")
    np.testing.assert_array_equal(np.load("f.npy"), FEATURES)


def test_bad_outputs_are_refused_before_any_work(monkeypatch):
    with pytest.raises(ValueError, match=r"\.parquet, got 'f\.xlsx'"):
        writer("f.xlsx")
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        writer("missing/f.npz")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(ImportError, match=r'"parquet" extra \(pip install pyarrow\)'):
        writer("f.parquet")
    Path("f.npy").touch()
    with pytest.raises(ValueError, match="also an input"):
        writer("f.npy", paths=["./f.npy"])
    assert os.listdir() == ["f.npy"]


def test_wrong_rows():
    with pytest.raises(ValueError, match="got 4 of its 5 rows"), writer("f.npz") as out:
        out.append(FEATURES[:4], OK[:4])
        with pytest.raises(ValueError, match=r"shapes \(n, 3\)"):
            out.append(FEATURES[:1, :2], OK[:1])
        with pytest.raises(ValueError, match="only 1 paths"):
            out.append(FEATURES, OK)
    assert not os.path.exists("f.npz")


@pytest.mark.parametrize("text", ["=A1", "+A1", "-1+A1", "@A1", "\tx", "\rx", "  =A1"])
def test_formulas_are_defused(text):
    assert text_cell(text) == "'" + text


def test_other_cells_stay():
    assert [text_cell(value) for value in ("a=b", "", -1, "-0.5", None)] == ["a=b", "", "-1", "-0.5", "None"]
    assert text_cell("caf\udce9.png") == "caf\\udce9.png"


def test_csv_line_quotes_what_needs_it():
    assert csv_line(["a,b", 'c"', "d\re", "f\ng", "=1", -2]) == '"a,b","c""","d\re","f\ng",\'=1,-2'


def test_escape_sequences_are_shown_as_text():
    assert terminal_text("木纹\x1b[2J\x9b\r\u202e\udce9") == r"木纹\x1b[2J\x9b\r\u202e\udce9"


def test_counts_and_regions():
    for path in ("f.npz", "f.csv"):
        with writer(path, regions=range(5), csv_counts=True) as out:
            out.append(FEATURES, OK, [9] * 5)
    loaded = load_features("f.npz")
    assert (loaded.counts.tolist(), loaded.regions.tolist()) == ([9, 9, 9, 0, 9], [0, 1, 2, 3, 4])
    header, first, *_ = Path("f.csv").read_text("utf-8").split("\n")
    assert header.startswith("path,ok,region,count,") and first.startswith('"a.png",True,0,9,')


def test_resume_refuses_a_rewritten_zarr_chunk_or_other_masks():
    os.makedirs("a.png/c")
    Path("a.png/c/0").touch()
    interrupt("f.npz")
    with pytest.raises(ValueError, match="the masks changed"):
        writer("f.npz", resume=True, masks=["m.png"] * 5)
    Path("a.png/c/0").write_bytes(b"new")
    with pytest.raises(ValueError, match="the input files changed"):
        writer("f.npz", resume=True)


def test_the_journal_stays_until_new_work_begins():
    interrupt("f.npz")
    with writer("f.npz", paths=["mistyped.png"]) as out:
        out.append(FEATURES[:1], [False])
    assert run("f.npz", resume=True).done == 4
    interrupt("f.npz")
    with writer("f.npz", paths=PATHS[3:]) as out:
        out.append(FEATURES[3:4], [False])
        out.append(FEATURES[4:], [True])
    np.testing.assert_array_equal(load_features("f.npz").features, FEATURES[3:])


def test_a_full_disk_names_the_file(monkeypatch):
    def no_room(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", no_room)
    with pytest.raises(OSError, match=r"No space.*f\.npz"):
        run("f.npz")


def test_a_feature_npy_is_known_whatever_it_holds(tmp_path):
    ours, theirs = str(tmp_path / "features.npy"), str(tmp_path / "image.npy")
    with FeatureWriter(ours, ["a.png", "b.png"], ["x", "y"], {}) as writer:
        writer.append([[3.5, 70], [0, 0]], [True, False])
    np.save(theirs, np.load(ours, mmap_mode="r"))
    np.testing.assert_array_equal(np.load(theirs), [[3.5, 70], [np.nan, np.nan]])
    assert is_feature_npy(ours) and not is_feature_npy(theirs)
