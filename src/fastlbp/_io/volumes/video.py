"""Video, through PyAV: the brightness of each frame, upright."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._io.extras import require
from fastlbp._io.images.colour import channels_to_grey
from fastlbp._io.images.rules import check_size
from fastlbp._io.volumes import files
from fastlbp._io.volumes.files import VolumeOnDisk, in_slabs

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm"),
    *(".mpg", ".mpeg", ".mts", ".wmv", ".ogv", ".y4m"),
)
_INTRA = 1  # the type of a picture that depends on no other
_KEYFRAME_GAP = 24  # a keyframe that is fewer frames after the last is not worth remembering


class _Keyframe(NamedTuple):
    """A frame from which decoding can start."""

    number: int
    timestamp: int


@contextmanager
def _opened(path: str) -> Iterator[tuple[Any, Any]]:
    """The container and its first video stream."""
    av = require("av", "video", "a video")
    try:
        # A playlist in a video's clothes must not make FFmpeg open anything but files.
        with av.open(Path(path), container_options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise ValueError("it has no video stream")
            stream = container.streams.video[0]
            stream.cctx.thread_count = 1  # the caller has threads of its own, and a budget for them
            yield container, stream
    except av.FFmpegError as error:
        raise OSError(f"it is damaged, or not a video ({error.strerror})") from error


def _grey(frame: Any) -> NDArray[Any]:
    """The stored luma if there is any, since converting it would merge grey levels. Otherwise `to_grey` of RGB."""
    layout = frame.format
    bits = layout.components[0].bits
    if layout.name.startswith(("yuv", "gray", "nv")) and bits <= 16 and not layout.name.startswith("grayf"):
        plane = frame.planes[0]
        dtype = np.dtype("u1" if bits <= 8 else ">u2" if layout.is_big_endian else "<u2")
        strides = (plane.line_size, dtype.itemsize)
        if plane.line_size > 0:
            grey = np.ndarray((frame.height, frame.width), dtype, plane, strides=strides)
            return np.rot90(grey.astype(dtype.newbyteorder("=")), round(frame.rotation / 90))
    grey = channels_to_grey(frame.to_ndarray(format="rgb24" if bits <= 8 else "rgb48le"))
    return np.rot90(grey, round(frame.rotation / 90))


def _frames_from(path: str, keyframes: list[_Keyframe], first: int) -> Iterator[NDArray[Any]]:
    """Start at the last keyframe before it. If the container cannot find that one again, start at the beginning."""
    if (place := bisect_right(keyframes, first, key=lambda keyframe: keyframe.number)) > 1:
        number, timestamp = keyframes[place - 1]
        with _opened(path) as (container, stream):
            container.seek(timestamp, stream=stream)
            frames = container.decode(stream)
            found = next((frame for frame in frames if frame.pts is None or frame.pts >= timestamp), None)
            if found is not None and found.pts == timestamp and found.key_frame:
                if first == number:
                    yield _grey(found)
                yield from map(_grey, islice(frames, max(first - number - 1, 0), None))
                return
    with _opened(path) as (container, stream):
        yield from map(_grey, islice(container.decode(stream), first, None))


def _every_frame(container: Any, stream: Any) -> Iterator[Any]:
    """FFmpeg takes a file that was cut short to end there, so its end is compared with the duration in its header."""
    reached = 0.0
    for packet in container.demux():  # the sound too, which may outlast the picture
        if (time := packet.dts if packet.pts is None else packet.pts) is not None:
            reached = max(reached, (time + (packet.duration or 0)) * packet.time_base)
        if packet.stream.index == stream.index:
            yield from packet.decode()
    kind = container.format.name.partition(",")[0]
    declared = stream.frames * stream.time_base if kind == "avi" else (container.duration or 0) / 1e6
    slack = min(0.1 * declared, 1) + 3 / (stream.average_rate or 25)  # the last frames may have no times
    if kind in ("avi", "matroska", "mov") and reached < declared - slack:  # other formats only estimate it
        raise OSError(f"it was cut short, after {float(reached):.1f} of its {float(declared):.1f} seconds")


def open_video(path: str) -> NDArray[Any] | VolumeOnDisk:
    """Decode it once to count its frames, which headers get wrong. A short one is kept, and not decoded again."""
    absolute = os.path.abspath(path)
    kept: list[NDArray[Any]] = []
    keyframes: list[_Keyframe] = []
    count, last_time, is_timed, is_short = 0, -np.inf, True, True
    with _opened(absolute) as (container, stream):
        for count, frame in enumerate(_every_frame(container, stream), 1):
            if count == 1:
                check_size(frame.height, frame.width)
                layout = (frame.height, frame.width, frame.format.components[0].bits)
            if (frame.height, frame.width, frame.format.components[0].bits) != layout:
                raise ValueError(f"its frames change their size or depth at frame {count - 1}")
            if is_short:
                kept.append(_grey(frame))
                is_short = count * kept[0].nbytes <= files.SMALL_BYTES
            else:
                del kept[1:]
            is_timed = is_timed and frame.pts is not None and frame.pts > last_time
            last_time = frame.pts
            is_due = not keyframes or count > keyframes[-1].number + _KEYFRAME_GAP
            if is_due and frame.key_frame and frame.pict_type == _INTRA:
                keyframes.append(_Keyframe(count - 1, frame.pts))
    if not count:
        raise ValueError("it has no frame that can be decoded")
    if is_short:
        return np.stack(kept)
    frames_from = partial(_frames_from, absolute, keyframes if is_timed else [])
    return in_slabs(path, frames_from, (count, *kept[0].shape), kept[0].dtype)
