"""Volumes and videos in files: their voxels, their spacing, and reading them in slabs."""

import pickle
import struct
import sys
import tracemalloc

import numpy as np
import pytest

import fastlbp as fl
from fastlbp._core.run import lazy
from fastlbp._io.volumes import files
from fastlbp._io.volumes.dicom import check_frames, slice_distance
from fastlbp._io.volumes.reading import open_volume

RANDOM = np.random.default_rng(0)
VOLUME = RANDOM.integers(0, 256, (70, 32, 48), np.uint8)
SCAN = VOLUME[:12].astype(np.int16) * 7 - 1000
LESION = np.zeros(SCAN.shape, np.uint8)
LESION[3:9, 5:25, 10:30] = 1
SPACING = (2.5, 0.7, 0.9)


def write_video(path, frames, codec="ffv1", layout="gray", **options):
    av = pytest.importorskip("av")
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, options=options)
        for number, frame in enumerate(frames):
            if not number:
                stream.cctx.height, stream.cctx.width, stream.cctx.pix_fmt = *frame.shape[:2], layout
            given = "rgb24" if frame.ndim == 3 else "gray" if frame.dtype == np.uint8 else "gray16le"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format=given)))
        container.mux(stream.encode())
    return path


def write_scan(path, voxels, spacing=SPACING, origin=(5, -3, 8), direction=(1, 0, 0, 0, 1, 0, 0, 0, 1)):
    sitk = pytest.importorskip("SimpleITK")
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing(spacing[::-1])
    image.SetOrigin(origin)
    image.SetDirection(direction)
    sitk.WriteImage(image, str(path))
    return path


def write_series(folder, voxels, series="1.2.826.0.1.3680043.2.1125.1", suffix=".dcm"):
    """The files' names are in no order of position."""
    sitk = pytest.importorskip("SimpleITK")
    folder.mkdir(parents=True, exist_ok=True)
    writer = sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    writer.SetImageIO("GDCMImageIO")
    for z, name in enumerate(np.random.default_rng(1).permutation(len(voxels))):
        image = sitk.GetImageFromArray(voxels[z])
        image.SetSpacing(SPACING[:0:-1])
        for tag, value in {
            "0008|0060": "CT",
            "0020|000e": series,
            "0020|0032": f"5\\-3\\{8 + SPACING[0] * z}",
            "0020|0037": "1\\0\\0\\0\\1\\0",
        }.items():
            image.SetMetaData(tag, value)
        writer.SetFileName(str(folder / f"{series[-1]}_{name}{suffix}"))
        writer.Execute(image)
    return folder


def write_tiff(path, voxels, **options):
    pytest.importorskip("tifffile").imwrite(path, voxels, **options)
    return path


def write_pages(path, voxels):
    with pytest.importorskip("tifffile").TiffWriter(path) as tiff:
        for page in voxels:
            tiff.write(page)
    return path


def write_zarr(path, voxels):
    pytest.importorskip("zarr").save_array(str(path), voxels)
    return path


def write_ome_zarr(path, voxels):
    group = pytest.importorskip("zarr").open_group(str(path), mode="w")
    write_zarr(path / "0", voxels[None])
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, *SPACING]}]}
    group.attrs["multiscales"] = [{"axes": [{"name": axis} for axis in "czyx"], "datasets": [level]}]
    return path


def write_npy(path, voxels):
    np.save(path, voxels)
    return path


IMAGEJ = {
    "imagej": True,
    "resolution": (1 / 0.9, 1 / 0.7),
    "metadata": {"axes": "ZYX", "spacing": 2.5, "unit": "um"},
}
OME = {"axes": "ZYX", "PhysicalSizeZ": 2.5, "PhysicalSizeY": 0.7, "PhysicalSizeX": 0.9}
FORMATS = {
    "v.npy": (write_npy, None),
    "v.zarr": (write_zarr, None),
    "ome.zarr": (write_ome_zarr, SPACING),
    "plain.tif": (lambda path, voxels: write_tiff(path, voxels, compression="zlib"), None),
    "pages.tif": (write_pages, None),
    "imagej.tif": (lambda path, voxels: write_tiff(path, voxels, **IMAGEJ), SPACING),
    "truncated.tif": (lambda path, voxels: write_tiff(path, voxels, truncate=True, **IMAGEJ), SPACING),
    "v.ome.tif": (lambda path, voxels: write_tiff(path, voxels, metadata=OME), SPACING),
    "v.nii": (write_scan, SPACING),
    "v.nii.gz": (write_scan, SPACING),
    "v.nrrd": (write_scan, SPACING),
    "v.mha": (write_scan, SPACING),
    "series": (write_series, SPACING),
    "bare": (lambda path, voxels: write_series(path, voxels, suffix=""), SPACING),
    "v.mkv": (write_video, None),
}


@pytest.fixture
def in_slabs(monkeypatch):
    """Every file stays on disk, and is read in several bricks."""
    monkeypatch.setattr(files, "SMALL_BYTES", 0)
    monkeypatch.setattr(lazy, "BRICK_VOXELS", 1 << 12)


@pytest.mark.parametrize("name", FORMATS)
def test_voxels_and_spacing(tmp_path, name):
    write, spacing = FORMATS[name]
    voxels = VOLUME.astype(np.uint16) * 201
    found = fl.read_volume(
        path := write(tmp_path / name, voxels)
        if name != "v.mkv"
        else write(tmp_path / name, voxels, layout="gray16le")
    )
    assert np.array_equal(found.voxels, voxels)
    assert (found.voxels.dtype, found.spacing) == (np.uint16, spacing)
    assert fl.find_images(tmp_path, volumes=True) == [str(path)]


@pytest.mark.parametrize("name", FORMATS)
def test_slabs_give_the_result_in_memory_to_the_bit(tmp_path, in_slabs, name):
    path = FORMATS[name][0](tmp_path / name, VOLUME)
    for text in ["lbp-top", "(lbpv:8,2,border=wrap+clbp):top=2x1x1"]:
        assert np.array_equal(
            fl.histogram(path, text, normalize=False), fl.histogram(VOLUME, text, normalize=False)
        )
    assert np.array_equal(pickle.loads(pickle.dumps(open_volume(path)[0]))[5:9, :, 3:], VOLUME[5:9, :, 3:])


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("v.mp4", "libx264"),
        ("v.avi", "mpeg4"),
        ("v.mpg", "mpeg2video"),
        ("v.webm", "libvpx-vp9"),
        ("v.mts", "libx264"),
    ],
)
def test_a_lossy_video_gives_the_same_frames_in_any_order(tmp_path, in_slabs, name, codec):
    moving = [np.roll(VOLUME[0], t, axis=1) for t in range(70)]
    path = write_video(tmp_path / name, moving, codec, "yuv420p", g="12", bf="2")
    whole, on_disk = fl.read_volume(path).voxels, open_volume(path)[0]
    assert whole.shape == VOLUME.shape
    for start in (50, 3, 36, 24, 61, 11, 12, 13):
        assert np.array_equal(on_disk[start : start + 5, :, :], whole[start : start + 5])
    how = {"size": (20, None, None), "step": 10}
    assert np.array_equal(
        fl.window_histograms(path, "ltp:top=1x1x1", **how),
        fl.window_histograms(whole, "ltp:top=1x1x1", **how),
    )


def test_an_rgb_video_is_grey_by_the_usual_formula(tmp_path):
    frames = RANDOM.integers(0, 256, (5, 16, 24, 3), np.uint8)
    assert np.array_equal(
        fl.read_volume(write_video(tmp_path / "v.mkv", frames, layout="bgr0")).voxels, fl.to_grey(frames)
    )


def test_memory_does_not_grow_with_a_videos_length(tmp_path, in_slabs):
    peaks = []
    for frames in (70, 200, 2000):  # the first call also loads modules
        path = write_video(tmp_path / "v.avi", (VOLUME[t % 70] for t in range(frames)), "rawvideo")
        tracemalloc.start()
        _, count = fl.histogram(path, "lbp-top", return_counts=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert count == (frames - 2) * 30 * 46
    assert peaks[2] - peaks[1] < 1800 * VOLUME[0].nbytes / 20


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_mask_on_the_scans_grid(tmp_path, dtype):
    scan = write_series(tmp_path / "scan", SCAN)
    mask = write_scan(tmp_path / "mask.nii.gz", LESION.astype(dtype))
    expected = fl.histogram(SCAN, fl.TOP("lbp:8,2.5", SPACING), mask=LESION)
    assert np.array_equal(fl.histogram(scan, "lbp:8,2.5,top=file", mask=mask), expected)
    assert np.array_equal(fl.extract([scan, scan], "lbp:8,2.5,top=file", masks=mask)[1], expected)
    assert np.array_equal(fl.region_histograms(scan, "lbp:8,2.5,top=file", mask)[1], expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"spacing": (2, 0.7, 0.9)}, "its spacing is"),
        ({"origin": (5, -3, 9)}, "its origin is"),
        ({"direction": (-1, 0, 0, 0, -1, 0, 0, 0, 1)}, "its orientation is"),
        ({"voxels": LESION[:-1]}, "volume's shape"),
        ({"voxels": LESION / 2}, "whole numbers"),
    ],
)
def test_a_mask_off_the_scans_grid_is_refused(tmp_path, change, message):
    scan = write_scan(tmp_path / "scan.nii", SCAN)
    mask = write_scan(tmp_path / "mask.nrrd", **{"voxels": LESION, **change})
    with pytest.raises(ValueError, match=message):
        fl.histogram(scan, "lbp-top", mask=mask)
    with pytest.raises(ValueError, match=message):
        fl.region_histograms(scan, "lbp-top", mask)


def test_a_series_must_be_one_and_whole(tmp_path):
    folder = write_series(tmp_path / "scan", SCAN)
    middle = np.random.default_rng(1).permutation(len(SCAN))[5]
    (folder / f"1_{middle}.dcm").unlink()
    with pytest.raises(ValueError, match="missing, repeated"):
        fl.read_volume(folder)
    write_series(folder, SCAN, series="1.2.826.0.1.3680043.2.1125.2")
    with pytest.raises(ValueError, match="2 DICOM series"):
        fl.read_volume(folder)


@pytest.mark.parametrize(
    "name",
    [
        "v.npy",
        "plain.tif",
        "pages.tif",
        "imagej.tif",
        "truncated.tif",
        "v.nii",
        "v.nii.gz",
        "v.nrrd",
        "v.mha",
        "v.mkv",
        "v.avi",
    ],
)
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_file_that_was_cut_short_is_an_error_that_names_it(tmp_path, name, share):
    path = FORMATS.get(name, [write_video])[0](tmp_path / name, VOLUME)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises((OSError, ValueError), match=name):
        fl.read_volume(path)


@pytest.mark.parametrize("name", ["v.nii", "v.nii.gz", "v.nrrd"])
def test_nan_in_a_scan_stays_nan(tmp_path, name):
    voxels = SCAN.astype(np.float32)
    voxels[3, 4, 5] = np.nan
    assert np.array_equal(fl.read_volume(write_scan(tmp_path / name, voxels)).voxels, voxels, equal_nan=True)


@pytest.mark.parametrize("order", "<>")
def test_a_nifti_files_slope_and_byte_order(tmp_path, order):
    header = bytearray(352)
    struct.pack_into(
        f"{order}i36x8h14x2h2x11f", header, 0, 348, 3, 48, 32, 12, 1, 1, 1, 1, 4, 16, *[1] * 8, 352, 0.5, 9
    )
    header[344:347] = b"n+1"
    (tmp_path / "v.nii").write_bytes(header + SCAN.astype(f"{order}i2").tobytes())
    sitk = pytest.importorskip("SimpleITK")
    voxels = fl.read_volume(tmp_path / "v.nii").voxels
    assert np.array_equal(voxels, SCAN / 2 + 9)
    assert np.array_equal(voxels, sitk.GetArrayFromImage(sitk.ReadImage(str(tmp_path / "v.nii"))))


@pytest.mark.parametrize("name", ["v.nii", "v.nrrd"])
def test_a_colour_scan_is_grey_and_a_field_of_vectors_is_refused(tmp_path, name):
    vectors = RANDOM.integers(0, 256, (5, 6, 7, 3), np.uint8)
    with pytest.raises(ValueError, match="neither grey nor RGB"):
        fl.read_volume(write_scan(tmp_path / name, vectors.astype(np.float32)))
    assert np.array_equal(
        fl.read_volume(write_scan(tmp_path / "rgb.mha", vectors)).voxels, fl.to_grey(vectors)
    )


def test_what_is_not_one_volume_is_refused(tmp_path):
    channels = VOLUME[:8].reshape(4, 2, 32, 48)
    for path, message in [
        (write_tiff(tmp_path / "c.tif", channels, imagej=True, metadata={"axes": "ZCYX"}), "2 along C"),
        (write_tiff(tmp_path / "one.tif", VOLUME[0]), "one image"),
        (write_npy(tmp_path / "four.npy", channels), "got shape"),
        (write_scan(tmp_path / "slice.nii", SCAN[:1]), "one slice|three axes"),
        (tmp_path, "zarr array or a DICOM series"),
    ]:
        with pytest.raises(ValueError, match=message):
            fl.read_volume(path)


@pytest.mark.parametrize(
    ("name", "module", "extra"), [("v.nii", "SimpleITK", "medical"), ("v.mp4", "av", "video")]
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, name, module, extra):
    (tmp_path / name).write_bytes(b"anything")
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=f'"{extra}" extra'):
        fl.histogram(tmp_path / name, "lbp-top")


def test_data_sets_of_volumes(tmp_path):
    paths = [str(write_series(tmp_path / "benign" / "patient1" / "ct", SCAN))]
    (tmp_path / "malignant").mkdir()
    paths.append(str(write_scan(tmp_path / "malignant" / "patient2.nii.gz", SCAN[::-1])))
    dataset = fl.load_dataset(tmp_path, volumes=True)
    assert (dataset.paths, dataset.labels.tolist()) == (paths, ["benign", "malignant"])
    assert np.array_equal(fl.extract(tmp_path, "lbp-top"), fl.extract([SCAN, SCAN[::-1]], "lbp-top"))
    (tmp_path / "t.csv").write_text("benign/patient1/ct,benign\nmalignant/patient2.nii.gz,malignant\n")
    assert fl.load_dataset(tmp_path / "t.csv").paths == paths


def test_a_tiff_with_two_unnamed_axes_is_not_one_volume(tmp_path):
    with pytest.raises(ValueError, match="one channel, and either depth or time"):
        fl.read_volume(write_tiff(tmp_path / "a.tif", np.stack([SCAN, SCAN], axis=1)))


def test_an_imagej_stack_is_not_read_through_its_look_up_table(tmp_path):
    blue = np.outer([0, 0, 256], np.arange(256)).astype(np.uint16)
    path = write_tiff(tmp_path / "a.tif", VOLUME, imagej=True, colormap=blue, metadata={"axes": "ZYX"})
    assert np.array_equal(fl.read_volume(path).voxels, VOLUME)


@pytest.mark.parametrize("z", [0, 5, 11])
def test_a_damaged_slice_is_named(tmp_path, z):
    name = f"1_{np.random.default_rng(1).permutation(len(SCAN))[z]}.dcm"
    path = write_series(tmp_path / "scan", SCAN) / name
    path.write_bytes(path.read_bytes()[:-400])
    with pytest.raises(OSError, match=name):
        fl.read_volume(path.parent)


def test_frames_must_be_in_order_and_have_one_slope(tmp_path):
    def frames(heights, slopes):
        cells = [(b"\x20\x00\x32\x00", f"0\\0\\{z}") for z in heights] + [
            (b"\x28\x00\x53\x10", s) for s in slopes
        ]
        groups = b"".join(tag + b"DS" + struct.pack("<H", len(text)) + text.encode() for tag, text in cells)
        (tmp_path / "a.dcm").write_bytes(b"\x28\x00\x30\x00\x00\x52\x30\x92" + groups + b"\xe0\x7f\x10\x00")
        return check_frames(str(tmp_path / "a.dcm"), 4, np.eye(3))

    assert frames("0246", "1111")
    for heights in ("0248", "0426", "0202"):
        with pytest.raises(ValueError, match="missing, repeated or out of order"):
            frames(heights, "1111")
    with pytest.raises(ValueError, match="different slopes"):
        frames("0246", "1211")


def test_a_sheared_grid_has_no_spacing():
    assert slice_distance([[0, 0, 0], [0, 1, 2], [0, 2, 4]], np.eye(3)) is None


def test_damage_in_a_compressed_metaimage_is_noticed(tmp_path):
    sitk = pytest.importorskip("SimpleITK")
    sitk.WriteImage(sitk.GetImageFromArray(VOLUME), path := tmp_path / "a.mha", useCompression=True)
    assert np.array_equal(fl.read_volume(path).voxels, VOLUME)
    path.write_bytes((data := path.read_bytes())[:2000] + bytes(100) + data[2100:])
    with pytest.raises(OSError, match="damaged"):
        fl.read_volume(path)


def test_no_spacing_is_made_up_and_none_is_rounded(tmp_path):
    header = "NRRD0004\ntype: uint8\ndimension: 3\nsizes: {2} {1} {0}\nencoding: raw\n\n".format(
        *VOLUME.shape
    )
    (tmp_path / "a.nrrd").write_bytes(header.encode() + VOLUME.tobytes())
    assert fl.read_volume(tmp_path / "a.nrrd").spacing is None
    spacing = (0.7, 500 / 512, 500 / 1024)
    assert fl.read_volume(write_scan(tmp_path / "a.nii", SCAN, spacing)).spacing == spacing


def test_a_volume_in_memory_remembers_its_orientation(tmp_path):
    scan = pickle.loads(pickle.dumps(fl.read_volume(write_scan(tmp_path / "a.nii", SCAN))))
    mirrored = write_scan(tmp_path / "m.nii", LESION, direction=(-1, 0, 0, 0, 1, 0, 0, 0, 1))
    with pytest.raises(ValueError, match="orientation"):
        fl.histogram(scan, "lbp-top", mask=fl.read_volume(mirrored))


def test_a_short_clip_that_was_cut_is_refused(tmp_path):
    path = write_video(tmp_path / "a.mkv", RANDOM.integers(0, 256, (40, 20, 24), np.uint8))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(OSError, match="cut short"):
        fl.read_volume(path)
