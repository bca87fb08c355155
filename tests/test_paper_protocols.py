"""The papers' protocols, on small made-up folders laid out like the real ones."""

import re

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage, signal

from bench.papers import mr8, published, splits
from bench.papers.__main__ import main

OUTEX_CLASSES = ["canvas006", *published.GUO_3]


def texture(kind, seed, size=56):
    """Noise whose grain depends on `kind`."""
    noise = ndimage.gaussian_filter(np.random.default_rng([kind, seed]).normal(size=(size, size)), 0.6 * kind)
    return np.clip(128 + 30 * noise / noise.std(), 0, 255).astype(np.uint8)


def write_outex(suite, problem, suffix):
    (suite / problem).mkdir(parents=True)
    (suite / "images").mkdir(exist_ok=True)
    lists = {
        "classes": [f"{name} {kind} 1" for kind, name in enumerate(OUTEX_CLASSES)],
        "train": [],
        "test": [],
    }
    for part, seeds in ("train", range(3)), ("test", range(3, 5 + int(problem))):
        for kind in range(len(OUTEX_CLASSES)):
            for seed in seeds:
                Image.fromarray(texture(kind, seed)).save(suite / "images" / f"{kind}{seed}{suffix}")
                lists[part].append(f"{kind}{seed}{suffix} {kind}")
    for name, lines in lists.items():
        (suite / problem / f"{name}.txt").write_text("\n".join([str(len(lines)), *lines]))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("textures")
    for suite, problem in splits.OUTEX.values():
        write_outex(root / suite, problem, ".bmp")
    (root / "brodatz-rotated").mkdir()
    for kind, name in enumerate(["bark", "wool"], 1):
        for angle in (0, 30, 60, 90, 120, 150, 200):
            Image.fromarray(texture(kind, angle, 96)).save(
                root / "brodatz-rotated" / f"{name}.{angle:03}.tiff"
            )
        (sample := root / "curet" / f"sample{kind:02}").mkdir(parents=True)
        for view in range(92):
            Image.fromarray(texture(kind, view)).convert("RGB").save(sample / f"{kind:02}-{view + 2:03}.png")
    return root


def test_each_outex_test_reads_its_own_problem(folder):
    loaded = {name: splits.outex(folder, name) for name in splits.OUTEX}
    assert {name: len(split.test.images) for name, split in loaded.items()} == {
        "TC10": 10,
        "tl84": 10,
        "horizon": 15,
    }
    assert loaded["TC10"].classes == OUTEX_CLASSES


@pytest.mark.parametrize(("name", "training"), [("T46", range(0, 92, 2)), ("T23", range(23))])
def test_curet_divides_each_class(folder, name, training):
    split = splits.curet(folder)[name]
    views = np.array([texture(2, view) for view in range(92)])
    np.testing.assert_array_equal(split.train.of("sample02"), views[training])
    np.testing.assert_array_equal(split.test.of("sample02"), np.delete(views, training, axis=0))


def test_brodatz_is_cut_in_sixteen_and_leaves_200_degrees_out(folder):
    split = splits.brodatz(folder)
    assert (len(split.train.of("wool")), len(split.test.of("wool"))) == (32, 64)
    np.testing.assert_array_equal(split.train.of("wool")[17], texture(2, 30, 96)[:24, 24:48])
    np.testing.assert_array_equal(split.test.of("wool")[-1], texture(2, 150, 96)[72:, 72:])


def test_mr8_responses_equal_direct_filtering():
    image, bank = texture(1, 0, 52), mr8.filter_bank()
    assert bank.shape == (38, 49, 49)
    direct = np.array(
        [signal.convolve2d((image - image.mean()) / image.std(), f, "valid")[0, 0] for f in bank]
    )
    vector = np.array([*np.abs(direct[:36]).reshape(6, 6).max(axis=1), *direct[36:]])
    length = np.linalg.norm(vector)
    np.testing.assert_allclose(
        mr8.responses(image)[0], vector * np.log(1 + length / 0.03) / length, atol=1e-4
    )


def test_the_whole_report_runs(folder, tmp_path, capsys):
    main([str(folder), "--plots", str(tmp_path)])
    printed = capsys.readouterr().out
    assert "not run" not in printed
    sections = {section.split("\n")[0].split(":")[0]: section for section in printed.split("\n## ")}
    for number in range(1, 9):
        papers = [float(figure) for figure in re.findall(r"\d / ([\d.]+)", sections[f"Guo, Table {number}"])]
        assert papers == [figure for row in getattr(published, f"GUO_{number}").values() for figure in row]
    assert "| wool |" in sections["Hafiane, Table 2"]
    assert "| carpet005 |" in sections["Hafiane, Table 3"]
    assert sections["Guo's MR8 baseline"].count("| MR8 |") == len(published.MR8)
    assert {path.name for path in tmp_path.iterdir()} == {"guo-fig6.png", "guo-fig11.png", "guo-fig12.png"}


def test_absent_images_are_reported_as_not_run(tmp_path, capsys):
    write_outex(tmp_path / "Outex_TC_00012", "000", ".png")
    main([str(tmp_path), "--no-mr8"])
    printed = capsys.readouterr().out
    assert set(re.findall("(.*): not run", printed)) == {"TC10, horizon", "T46, T23", "Brodatz", "TC10"}
    assert re.search(r"\| VAR \| [\d.]+ / 62.93 \| [\d.]+ / 63.47 \| [\d.]+ / 58.98 \|\n", printed)
    assert "MR8" not in printed


def test_a_missing_folder_is_refused(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main([str(tmp_path / "nowhere")])
    assert "is not a folder" in capsys.readouterr().err
