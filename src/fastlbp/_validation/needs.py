"""What a descriptor asks of its input."""

from typing import NamedTuple

from fastlbp._core.run.stacks import Halo, Reach


class Needs(NamedTuple):
    """What a descriptor asks of an image or a volume."""

    margins: Reach  # pixels this near the edge are not counted
    smallest: tuple[int, ...]  # the least height and width, after the least depth of a volume
    halo: Halo
    pads_with_zero: bool = False
    channels: int | None = None
    channel_axis: int = 2
    is_rgb: bool = False  # the channels are red, green and blue, so a grey file stands for three equal ones
    is_volume: bool = False  # an array of three axes, or a file of many slices, is one volume

    @property
    def margin(self) -> int:
        """The wider of an image's two margins. They differ only for an ellipse."""
        return self.margins.in_plane
