"""The image files of one job, with the mask and the label image of each, and the page and level to read."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fastlbp._core.platform.process import remembered
from fastlbp._core.run.stacks import ImageStack
from fastlbp._extract.batches import UNREADABLE, BatchResult, failure
from fastlbp._extract.progress import progress_bar
from fastlbp._extract.runner import Measured, Runner
from fastlbp._io.datasets.label_table import read_path_table
from fastlbp._io.datasets.paths import find_images
from fastlbp._io.images.large import open_image
from fastlbp._validation.aliases import Path
from fastlbp._validation.arguments import check_int
from fastlbp._validation.arrays import is_path
from fastlbp._validation.batches import check_one_each, check_ordered
from fastlbp._validation.images import as_overlay, image_stack, laid_out
from fastlbp._validation.needs import Needs
from fastlbp._validation.volumes import as_volume

Batches = Generator[BatchResult[Measured], None, None]
Overlays = str | list[str | None] | None  # one file for all the images, or one for each

_TABLE_SUFFIXES = (".csv", ".tsv")


def open_page(path: str, needs: Needs, page: int | None, level: int) -> Any:
    """A page and a level of a file, as an image for a descriptor with these needs. By default, the path itself."""
    if page is None and level == 0:
        return path
    return laid_out(open_image(path, colour=needs.channels is not None, page=page, level=level), needs)


def _overlay_paths(name: str, given: Any, sources: Any, images: list[str]) -> Overlays:
    """Check the argument that names the masks, or the label images."""
    if given is None or is_path(given):
        return given if given is None else os.fspath(given)
    check_ordered(name, given)
    each = list(given) if isinstance(given, Iterable) else [given]
    if not all(one is None or is_path(one) for one in each):
        raise TypeError(
            f"{name} must be the path of a file, or one path for each image; save arrays as files"
        )
    check_one_each(sources if isinstance(sources, set | frozenset) else images, name, len(each))
    return [None if one is None else os.fspath(one) for one in each]


def _list_files(sources: Iterable[Path], volumes: bool) -> tuple[list[str], list[str | None]]:
    """The images that the sources stand for, and each one's mask if a table gives it one."""
    paths: list[str] = []
    masks: list[str | None] = []
    for source in (os.fspath(source) for source in sources):
        is_table = source.lower().endswith(_TABLE_SUFFIXES) and not os.path.isdir(source)
        found, their_masks = (
            read_path_table(source) if is_table else (find_images(source, volumes=volumes), None)
        )
        paths += found
        masks += their_masks or [None] * len(found)
    return paths, masks


@dataclass(frozen=True)
class ImageFiles:
    """Files to describe. It holds only their names, so a part of it is cheap to send to a cluster."""

    paths: list[str]
    masks: Overlays = None
    labels: Overlays = None
    page: int | None = None
    level: int = 0
    are_volumes: bool = False

    @classmethod
    def find(
        cls,
        sources: Sequence[Path] | set[Path],
        needs: Needs,
        masks: Any = None,
        labels: Any = None,
        page: int | None = None,
        level: int = 0,
    ) -> ImageFiles:
        """`needs` are the descriptor's. The other arguments are those of `extract_to_file`."""
        if needs.is_volume and (page is not None or level != 0):
            raise ValueError("page and level choose one image of a file, but TOP describes the whole volume")
        paths, table_masks = _list_files(sources, needs.is_volume)
        if masks is not None and any(table_masks):
            raise ValueError("the table has a mask column, so no other mask can be given")
        files = cls(
            paths,
            table_masks if any(table_masks) else _overlay_paths("masks", masks, sources, paths),
            _overlay_paths("labels", labels, sources, paths),
            None if page is None else check_int("page", page, 0),
            check_int("level", level, 0),
            needs.is_volume,
        )
        if isinstance(files.labels, list) and None in files.labels:
            raise ValueError(f"labels has no label image for {paths[files.labels.index(None)]}")
        _ = files._shared  # If one cannot be read, that is no fault of the images, and the job ends here.
        return files

    @remembered
    def _shared(self) -> dict[str, Any]:
        """The mask and the label image that serve all the images, if there are such, decoded once."""
        overlays = {"mask": self.masks, "labels": self.labels}
        paths = {name: path for name, path in overlays.items() if isinstance(path, str)}
        if not self.are_volumes:
            return {name: as_overlay(path, name) for name, path in paths.items()}
        for name, path in paths.items():
            as_volume(path, name, stored=True)
        return paths  # and not the voxels, since each scan's grid is compared with the file's

    def __len__(self) -> int:
        return len(self.paths)

    def only(self, some: slice) -> ImageFiles:
        masks, labels = (part[some] if isinstance(part, list) else part for part in (self.masks, self.labels))
        return replace(self, paths=self.paths[some], masks=masks, labels=labels)

    def each(self, overlays: Overlays) -> list[str | None]:
        """`masks` or `labels`, with an entry for each image."""
        return overlays if isinstance(overlays, list) else [overlays] * len(self)

    def with_absolute_paths(self) -> ImageFiles:
        """For the workers of a cluster, which have their own working folders."""

        def absolute(paths: Any) -> Any:
            return list(map(absolute, paths)) if isinstance(paths, list) else paths and os.path.abspath(paths)

        return replace(
            self, paths=absolute(self.paths), masks=absolute(self.masks), labels=absolute(self.labels)
        )

    def stack(self, position: int, needs: Needs) -> ImageStack:
        """One image under its mask. A large one stays on disk."""
        mask = self.masks[position] if isinstance(self.masks, list) else self._shared.get("mask")
        return image_stack(open_page(self.paths[position], needs, self.page, self.level), needs, mask)

    def label_image(self, position: int) -> Any:
        return self.labels[position] if isinstance(self.labels, list) else self._shared["labels"]

    def measure(self, runner: Runner, *, refuse_empty: bool = True, progress: bool = False) -> Batches:
        """A row for each file, as `Runner.images` gives them."""
        if self.page is None and self.level == 0:
            masks = self._shared.get("mask", self.masks)
            yield from runner.images(self.paths, masks, refuse_empty=refuse_empty, progress=progress)
            return
        with progress_bar(len(self), "image", progress) as advance:
            for position, path in enumerate(self.paths):
                try:
                    measured = runner.image(self.stack(position, runner.descriptor.needs))
                    if refuse_empty and not measured.counts.all():
                        raise nothing_counted()
                    yield BatchResult(1, measured)
                except UNREADABLE as error:
                    yield BatchResult(1, None, failure(path, error))
                advance(1)


def nothing_counted() -> ValueError:
    return ValueError("its mask, or its missing pixels, leave no pixel to count")
