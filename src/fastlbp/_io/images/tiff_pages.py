"""Which of a TIFF file's directories hold the page, pyramid level and channels that were asked for."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np

from fastlbp._io.images.rules import choose_level, choose_page

_PREVIEW, _MASK = 1, 4  # bits of the NewSubfileType tag
# ImageJ and tifffile can describe a whole stack in one directory.
_STACK = re.compile(r'ImageJ=.*\nimages=(\d+)|(?=\{.*"truncated": true).*?"shape": \[(?:1, )*(\d+)')

Address = tuple[int, ...]
"""The number of a directory, then that of a SubIFD in it if the image is there."""


class Directory(NamedTuple):
    """One image of a TIFF file: a page, a pyramid level, a thumbnail or a mask."""

    subfile_type: int
    height: int
    width: int
    tiled: bool
    description: object

    @classmethod
    def of(cls, page: Any) -> Directory:
        """Describe one of tifffile's pages."""
        return cls(page.subfiletype, page.imagelength, page.imagewidth, page.is_tiled, page.description)

    def is_level_of(self, base: Directory, first: Directory) -> bool:
        """Tell whether this is a smaller copy of `base`, in a file that starts with `first`.

        Slide scanners leave their levels unmarked. In OME-TIFF an unmarked image is another scene.
        """
        skew = abs(self.height * base.width - self.width * base.height)
        may_be_level = (base.tiled and "<OME" not in str(first.description)) or self.subfile_type == _PREVIEW
        return may_be_level and self.width < base.width and skew <= base.height + base.width


def page_directories(directories: list[Directory]) -> list[int]:
    """Return the directories that are pages. Levels, thumbnails and masks are not."""
    pages = [i for i, d in enumerate(directories) if not d.subfile_type & (_PREVIEW | _MASK)] or [0]
    return [i for i in pages if not directories[i].is_level_of(directories[pages[0]], directories[0])]


def choose_directory(directories: list[Directory], page: int | None) -> int:
    """Return the directory of a page."""
    stack = _STACK.match(str(directories[0].description))
    if stack and (count := int(stack[1] or stack[2])) > len(directories) and page != 0:
        raise ValueError(
            f"it is a stack of {count} pages in one directory, of which only page=0 (--page 0) can be read; "
            "save each as a file"
        )
    pages = page_directories(directories)
    return pages[choose_page(page, len(pages))]


def page_at(tiff: Any, address: Address) -> Any:
    """Return tifffile's page at `address`."""
    for number in address:
        tiff = tiff.pages[number].aspage()
    return tiff


def locate(tiff: Any, colour: bool, page: int | None, level: int) -> list[Address]:
    """Return the address of each channel, or the one address of a page that holds them all."""
    directories = [Directory.of(one) for one in tiff.pages]
    if not directories:
        raise OSError("the TIFF file is truncated or holds no image")
    channels = (_channel_directories(tiff, page) if colour else None) or [choose_directory(directories, page)]
    pyramids = [_levels(tiff, directories, index) for index in channels]
    return [levels[choose_level(level, len(levels))] for levels in pyramids]


def mask_of(tiff: Any, address: Address) -> Address | None:
    """Return the directory in which GDAL marks the valid pixels of the image at `address`, if it has one."""
    image = Directory.of(page_at(tiff, address))
    for index in range(address[0] + 1, len(tiff.pages)):
        other = Directory.of(page_at(tiff, (index,)))
        if (other.height, other.width) == (image.height, image.width):
            return (index,) if other.subfile_type & _MASK else None
    return None


def _channel_directories(tiff: Any, page: int | None) -> list[int] | None:
    """OME-TIFF and ImageJ keep each channel in a directory. A page is then one depth at one time."""
    if not (tiff.is_ome or tiff.is_imagej):
        return None
    if not any("C" in series.axes for series in tiff.series):
        return None
    pages: list[list[int]] = []
    for series in tiff.series:
        if series.is_truncated or series.is_multifile:
            return None
        if any(plane is None for plane in series):
            raise ValueError("some of the planes that its metadata lists are missing")
        outer = {axis: n for axis, n in zip(series.axes, series.shape, strict=True) if axis not in "YXS"}
        indices = np.array([plane.index for plane in series])
        if "C" in outer and series.keyframe.ndim == 2:
            indices = np.moveaxis(indices.reshape(list(outer.values())), list(outer).index("C"), -1)
            pages += indices.reshape(-1, outer["C"]).tolist()
        else:
            pages += indices[:, None].tolist()
    return pages[choose_page(page, len(pages))]


def _levels(tiff: Any, directories: list[Directory], index: int) -> list[Address]:
    """Return a page's pyramid, largest first. A camera may put a thumbnail first, and the image in a SubIFD."""
    found: dict[Address, Directory] = {(index,): directories[index]}
    for number, child in enumerate(page_at(tiff, (index,)).pages or ()):
        found[index, number] = Directory.of(child)
    for later in range(index + 1, len(directories)):
        if directories[later].is_level_of(directories[index], directories[0]):
            if directories[later].tiled or not tiff.is_svs:  # A slide's thumbnail is not a level.
                found[later,] = directories[later]
        elif not directories[later].subfile_type and not tiff.is_svs:
            break
    images = [address for address in found if not found[address].subfile_type & _MASK] or [(index,)]
    return sorted(images, key=lambda address: -found[address].width)
