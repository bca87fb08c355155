"""Three orthogonal planes: each is the 2-D descriptor over the slices, however the volume is cut up."""

import itertools
import math
import pickle

import numpy as np
import pytest
import reference

import fastlbp as fl
from fastlbp._core.run import lazy, volumes

ORDERS = [(0, 1, 2), (1, 0, 2), (2, 0, 1)]  # the slices, rows and columns of each plane
RANDOM = np.random.default_rng(0)
VOLUME = RANDOM.integers(0, 256, (37, 41, 70), np.uint8)
TIED = VOLUME // 64
MASK = RANDOM.random(VOLUME.shape) < 0.6
UNEVEN = (2, 0.5, 1)


@pytest.fixture(params=["one brick", "many bricks"])
def bricks(request, monkeypatch):
    if request.param == "many bricks":
        monkeypatch.setattr(lazy, "BRICK_VOXELS", 1 << 12)
        monkeypatch.setattr(volumes, "_TURNED_BYTES", 1)


def counts(volume, descriptor, **options):
    return fl.histogram(volume, descriptor, normalize=False, **options)


def inner(array, margins):
    return array[tuple(slice(m, size - m) for m, size in zip(margins, array.shape, strict=True))]


def by_slices(volume, make, radius=1, spacing=(1, 1, 1), border="valid"):
    """The maps of `make(slice, radii)`, as (3, t, y, x) for the voxels that all planes count."""
    radii, maps = radius / np.array(spacing), []
    for order in ORDERS:
        margin = math.ceil(radii[order[0]]) if border == "valid" else 0
        slices = inner(volume.transpose(order), (margin, 0, 0))
        drawn = np.stack([make(one, tuple(radii[list(order[1:])])) for one in slices])
        maps.append(drawn.transpose(np.argsort(order)))
    return np.stack(maps)


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int64, np.float32, ">f8"])
@pytest.mark.parametrize(("spacing", "border"), [((1, 1, 1), "valid"), (UNEVEN, "valid"), (UNEVEN, "wrap")])
def test_maps_and_histograms_equal_the_definition(bricks, dtype, spacing, border):
    expected = by_slices(
        TIED, lambda one, radii: reference.lbp(one, 8, radii, "u2", border=border), 1, spacing, border
    )
    volume = TIED.astype(dtype)
    assert np.array_equal(fl.lbp_top(volume, 8, 1, "u2", spacing=spacing, border=border), expected)
    found = counts(volume, fl.TOP(fl.LBP(8, 1, "u2", border=border), spacing))
    assert np.array_equal(
        found, np.concatenate([np.bincount(plane.ravel(), minlength=59) for plane in expected])
    )


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("text", "margin"),
    [
        ("lbp:16,2,u2", 2),
        ("mbp", 1),
        ("multiscale", 0),
        ("lbp:8,1,grid=2x3", 1),
        ("lbp:4,3,border=reflect", 0),
    ],
)
def test_each_plane_is_the_descriptor_over_its_slices(bricks, text, margin):
    planes = [
        fl.extract(
            inner(VOLUME.transpose(o), (margin, 0, 0)),
            text,
            masks=inner(MASK.transpose(o), (margin, 0, 0)),
            normalize=False,
        )
        for o in ORDERS
    ]
    assert np.array_equal(
        counts(VOLUME, fl.TOP(text), mask=MASK), np.concatenate([p.sum(axis=0) for p in planes])
    )


@pytest.mark.kernels
@pytest.mark.parametrize(
    "text", ["lbp:8,2", "clbp:8,1", "ltp:16,2", "lbphf:8,1", "lbp:8,1,pyramid=2", "mrelbp", "multiscale"]
)
@pytest.mark.parametrize("axes", list(itertools.permutations(range(3)))[1:])
def test_swapping_axes_permutes_the_planes(text, axes):
    spacing = np.array(UNEVEN if ":" in text else (1, 1, 1))
    plain = counts(VOLUME, fl.TOP(text, spacing)).reshape(3, -1)
    swapped = counts(VOLUME.transpose(axes), fl.TOP(text, spacing[list(axes)])).reshape(3, -1)
    assert np.allclose(swapped, plain[list(axes)], rtol=1e-12 if "lbphf" in text else 0, atol=1e-9)


def test_each_part_of_a_sum_has_its_own_margin():
    both = counts(VOLUME, fl.TOP("lbp:8,1+lbp:8,3")).reshape(3, 2, -1)
    assert np.array_equal(both[:, 0].ravel(), counts(VOLUME, fl.TOP("lbp:8,1")))
    assert np.array_equal(both[:, 1].ravel(), counts(VOLUME, fl.TOP("lbp:8,3")))
    assert both[:, 1].sum(axis=1).tolist() == [31 * 35 * 64] * 3


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_statistics_belong_to_the_whole_mask(bricks, dtype):
    volume = (VOLUME * np.linspace(0.1, 1, len(VOLUME))[:, None, None]).astype(np.uint8)
    labels = by_slices(volume, lambda one, radii: fl.lbp(one, 8, radii, "riu2"), 1, UNEVEN)
    contrast = by_slices(volume, lambda one, radii: reference.var(one, 8, radii), 1, UNEVEN) / volume[
        MASK
    ].var(ddof=1)
    counted = inner(MASK, (1, 2, 1))
    expected = [reference.shares(a, counted, 10, b) for a, b in zip(labels, contrast, strict=True)]
    found, count = fl.histogram(volume.astype(dtype), fl.TOP("lbpv", UNEVEN), mask=MASK, return_counts=True)
    assert np.allclose(found, np.concatenate(expected), rtol=1e-4)
    assert count == counted.sum()


def box_mask(box):
    mask = np.zeros(VOLUME.shape, bool)
    mask[box[0] : box[3], box[1] : box[4], box[2] : box[5]] = True
    return mask


@pytest.mark.parametrize(
    "text", ["lbp:8,1,u2", "clbp:8,1", "lbpv:8,2,standardize=false", "lbp:4,1,pyramid=2"]
)
@pytest.mark.parametrize(
    ("size", "step"), [((12, 20, 30), None), ((20, 30, 40), (7, 11, 30)), ((9, None, None), 5)]
)
def test_a_window_is_a_mask(bricks, text, size, step):
    top = fl.TOP(text, UNEVEN)
    found, counted = fl.window_histograms(VOLUME, top, size, step=step, mask=MASK, return_counts=True)
    boxes = fl.window_boxes(VOLUME.shape, size, step=step)
    assert found.shape[:3] == boxes.shape[:3]
    for index in np.ndindex(counted.shape):
        expected, count = fl.histogram(VOLUME, top, mask=MASK & box_mask(boxes[index]), return_counts=True)
        assert np.allclose(found[index], expected, rtol=1e-6)
        assert counted[index] == count


def test_windows_do_not_depend_on_how_many_are_measured_at_once(monkeypatch):
    top = fl.TOP("lbpv:8,1,standardize=false")
    whole = fl.window_histograms(VOLUME, top, 12, step=5, normalize=False)
    monkeypatch.setattr("fastlbp._extract.windows.TABLE_ITEMS", 20_000)
    assert np.array_equal(fl.window_histograms(VOLUME, top, 12, step=5, normalize=False), whole)


def test_a_cell_of_a_grid_is_a_mask(bricks):
    top = fl.TOP("clbp:4,1")
    cells = counts(VOLUME, fl.Grid(top, (2, 3, 4))).reshape(2, 3, 4, -1)
    for index in np.ndindex(2, 3, 4):
        edges = [np.add(index, end) * VOLUME.shape // (2, 3, 4) for end in (0, 1)]
        assert np.array_equal(cells[index], counts(VOLUME, top, mask=box_mask(np.concatenate(edges))))


def test_a_grid_lies_over_each_window():
    found = fl.window_histograms(VOLUME, "lbp-top:grid=2x1x2", (16, 20, 32), step=(8, 20, 16))
    cells = fl.window_histograms(VOLUME, "lbp-top", (8, 20, 16))
    assert np.array_equal(found[1, 1, 2], cells[1:3, 1, 2:4].ravel())


@pytest.mark.parametrize("text", ["lbp:8,1,u2", "ltp:8,1"])
def test_a_region_is_a_mask(bricks, text):
    labels = np.kron(RANDOM.integers(-2, 3, (8, 6, 10)), np.ones((5, 7, 7), np.int32))[:37, :41]
    top = fl.TOP(text, UNEVEN)
    expected = [counts(VOLUME, top, mask=MASK & (labels == label)) for label in range(-2, 3)]
    assert np.array_equal(fl.region_histograms(VOLUME, top, labels, mask=MASK, normalize=False), expected)


@pytest.mark.parametrize("border", ["valid", "wrap"])
def test_all_planes_leave_out_the_box_around_a_missing_voxel(bricks, border):
    missing = RANDOM.random(VOLUME.shape) < 0.002
    near = np.zeros_like(missing)
    for shift in itertools.product(range(-1, 2), range(-2, 3), range(-1, 2)):
        near |= np.roll(missing, shift, (0, 1, 2))
    top, holed = fl.TOP(fl.LBP(border=border), UNEVEN), np.ma.MaskedArray(VOLUME, missing)
    expected = counts(VOLUME, top, mask=~near)
    assert np.array_equal(counts(holed, top), expected)
    assert np.array_equal(counts(np.where(missing, np.nan, VOLUME), top, mask=~missing), expected)
    drawn = fl.lbp_top(holed, spacing=UNEVEN, border=border)
    assert np.array_equal(drawn.mask, [inner(near, (1, 2, 1)) if border == "valid" else near] * 3)


def test_statistics_leave_out_only_the_missing_voxels_themselves():
    missing = RANDOM.random(VOLUME.shape) < 0.01
    holed = np.ma.MaskedArray(VOLUME, missing)
    plain = counts(holed, fl.TOP("lbpv:standardize=false"))
    assert np.allclose(counts(holed, fl.TOP("lbpv")), plain / VOLUME[~missing].var(ddof=1), rtol=1e-9)


def test_a_nan_is_named(bricks):
    volume = VOLUME.astype(np.float32)
    volume[35, 40, 7] = np.nan
    for call in (lambda: fl.histogram(volume, "lbp-top"), lambda: fl.lbp_top(volume)):
        with pytest.raises(ValueError, match="nan at slice 35, row 40, column 7"):
            call()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
def test_layout_and_threads_change_nothing(dtype):
    volume, top = np.tile(VOLUME, (2, 2, 2)).astype(dtype), fl.TOP("lbpv")
    expected, maps = counts(volume, top, threads=1), fl.lbp_top(volume, threads=1)
    spread = np.repeat(volume, 2, axis=2)[..., ::2]
    for same in (volume, np.asfortranarray(volume), volume[::-1, :, ::-1].copy()[::-1, :, ::-1], spread):
        assert np.array_equal(counts(same, top, threads=3), expected)
        assert np.array_equal(fl.lbp_top(same, threads=3, out=np.empty_like(maps, order="F")), maps)


def test_batches_and_their_masks():
    batch = np.stack([VOLUME, TIED, VOLUME])
    masks = [MASK, None, ~MASK]
    expected = [fl.histogram(one, "lbp-top", mask=mask) for one, mask in zip(batch, masks, strict=True)]
    assert np.array_equal(fl.extract(batch, "lbp-top", masks=masks), expected)
    assert np.array_equal(fl.extract(iter([VOLUME, TIED, VOLUME]), "lbp-top", masks=masks), expected)
    assert np.array_equal(fl.extract(batch, "lbp-top", masks=MASK)[2], expected[0])


def test_cut_points_are_learnt_from_all_planes():
    top = fl.fit_descriptor(fl.TOP("var:bins=4", UNEVEN), [VOLUME])
    assert np.allclose(fl.histogram(VOLUME, top).reshape(3, 4).mean(axis=0), 0.25, atol=0.01)
    assert pickle.loads(pickle.dumps(top)) == top


@pytest.mark.parametrize("method", ["nearest", "learned"])
def test_the_classifier_tells_motions_apart(method, tmp_path):
    def clip(seed, axis):
        frame = np.random.default_rng(seed).integers(0, 256, (24, 24), np.uint8)
        return np.stack([np.roll(frame, t, axis) for t in range(10)])

    clips, labels = [clip(seed, seed % 2) for seed in range(24)], ["down", "across"] * 12
    fl.TextureClassifier("lbp-top", method=method).fit(clips[:16], labels[:16]).save(tmp_path / "m.npz")
    assert fl.TextureClassifier.load(tmp_path / "m.npz").predict(np.stack(clips[16:])).tolist() == labels[16:]


@pytest.mark.parametrize(
    "text",
    [
        "lbp-top",
        "clbp:4,1,top=2x0.5x1",
        "lbpv:8,1,border=wrap,standardize=false,top=1x1x1",
        "lbpv:4,1,pyramid=2,top=1x1x1",
    ],
)
def test_dask_windows_equal_those_in_memory(bricks, text):
    da = pytest.importorskip("dask.array")
    import fastlbp.dask

    how = {"size": (14, 20, 40), "step": (9, 13, 30), "normalize": False}
    volume = VOLUME / 7
    found = fastlbp.dask.window_histograms(da.from_array(volume, chunks=(11, 13, 25)), text, mask=MASK, **how)
    assert np.array_equal(found.compute(), fl.window_histograms(volume, text, mask=MASK, **how))


@pytest.mark.parametrize("border", ["valid", "wrap"])
def test_dask_maps_and_batches(border):
    da = pytest.importorskip("dask.array")
    import fastlbp.dask

    how = {"spacing": UNEVEN, "border": border}
    found = fastlbp.dask.lbp_top(da.from_array(VOLUME.astype(np.int32), chunks=(11, 30, 25)), **how)
    assert np.array_equal(found.compute(), fl.lbp_top(VOLUME, **how))
    batch = np.stack([VOLUME, TIED])
    rows = fastlbp.dask.extract(da.from_array(batch, chunks=(1, 20, 20, 20)), "lbp-top", masks=MASK)
    assert np.array_equal(rows.compute(), fl.extract(batch, "lbp-top", masks=MASK))


@pytest.mark.parametrize(
    "text", ["lbp:8,1,u2,top=1x1x1", "lbp:8,2,riu2,top=file,grid=2x3x4", "(mbp:riu2+multiscale):top=2x2x2"]
)
def test_text_round_trip(text):
    descriptor = fl.parse_descriptor(text)
    assert str(descriptor) == text
    assert fl.parse_descriptor(descriptor.to_dict()) == descriptor
    assert len(set(descriptor.feature_names())) == descriptor.size


def test_the_radius_is_in_the_unit_of_the_spacing():
    assert fl.parse_descriptor("lbp-top") == fl.TOP(fl.LBP(8, 1, "u2"))
    assert np.array_equal(fl.lbp_top(VOLUME, 8, 2.1, spacing=(0.7, 0.7, 0.7)), fl.lbp_top(VOLUME, 8, 3))
    assert np.array_equal(
        counts(fl.Volume(VOLUME, UNEVEN), "lbp:top=file"), counts(VOLUME, fl.TOP("lbp", UNEVEN))
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fl.TOP("mbp", UNEVEN), "even spacing"),
        (lambda: fl.TOP("lbp+multiscale", UNEVEN), "even spacing"),
        (lambda: fl.TOP("lbp:8,1,sampling=square", UNEVEN), "even spacing"),
        (lambda: fl.TOP("lbp:8,2x1"), "spacing makes the ellipses"),
        (lambda: fl.TOP("lbp", (1, 1)), "three numbers"),
        (lambda: fl.TOP("lbp", (1, 0, 1)), "spacing must be"),
        (lambda: fl.TOP("lbp", (1, 1, 1e-3)), "spacing's unit"),
        (lambda: fl.TOP("colour"), "one grey image"),
        (lambda: fl.TOP("lbp-top"), "under TOP already"),
        (lambda: fl.Pyramid("lbp-top"), "inside TOP"),
        (lambda: fl.Channels("lbp-top"), "one channel"),
        (lambda: fl.Grid("lbp-top", (2, 2)), "three"),
        (lambda: fl.Grid("lbp", (2, 2, 2)), "two"),
        (lambda: fl.parse_descriptor("lbp+lbp-top"), "all describe volumes"),
        (lambda: fl.histogram(VOLUME, "lbp"), "two axes"),
        (lambda: fl.histogram(VOLUME[0], "lbp-top"), "three axes"),
        (lambda: fl.histogram(VOLUME[:2], "lbp-top"), "at least 3 x 3 x 3"),
        (lambda: fl.histogram(VOLUME, "lbp:top=file"), "does not say how large"),
        (lambda: fl.histogram(VOLUME, "lbp-top", mask=MASK[0]), "three axes|volume's shape"),
        (lambda: fl.extract(VOLUME, "lbp-top"), "4 axes"),
        (lambda: fl.window_histograms(VOLUME, "lbp-top", (8, 8)), "three"),
        (lambda: fl.window_histograms(VOLUME, "lbp-top", 40), "must fit"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_ucsd_traffic(data):
    if not (table := data / "ucsd-traffic" / "labels.csv").exists():
        pytest.skip("FASTLBP_DATA has no ucsd-traffic")
    pytest.importorskip("av")
    dataset = fl.load_dataset(table)
    clips = (fl.read_volume(path).voxels[1:] for path in dataset.paths)  # each first frame is damaged
    report = fl.evaluation.cross_validate(
        clips, dataset.labels, "lbp-top", folds=4, groups=dataset.groups, method="nearest"
    )
    assert report.accuracy >= 0.935
