"""Generated textures, for the demo and for trying things without a data set."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class _Recipe(NamedTuple):
    wavelength: float  # pixels
    bandwidth: float  # octaves
    directions: tuple[float, ...] = ()  # degrees; none for a texture that has no grain
    relief: str = "smooth"


_RECIPES = {
    "basket": _Recipe(9, 0.25, (0, 90), "flat"),
    "bark": _Recipe(14, 1.0, (0,), "ridged"),
    "canvas": _Recipe(5, 0.25, (0, 90)),
    "cloud": _Recipe(20, 1.2),
    "corduroy": _Recipe(6, 0.2, (0,)),
    "honeycomb": _Recipe(9, 0.15, (0, 60, 120)),
    "maze": _Recipe(9, 0.15, (), "flat"),
    "sand": _Recipe(4, 0.8),
    "spots": _Recipe(10, 0.5, (), "peaked"),
    "twill": _Recipe(7, 0.3, (0, 45)),
    "veins": _Recipe(18, 0.5, (), "ridged"),
    "wood": _Recipe(9, 0.9, (0,)),
}
TEXTURES = tuple(_RECIPES)


def texture(name: str, size: int = 128, *, angle: float = 0, seed: int = 0) -> NDArray[np.uint8]:
    """A square of one of `TEXTURES`: filtered noise, turned by `angle` degrees, under light that varies by seed.

    Examples
    --------
    >>> texture("canvas", 64, angle=30).shape
    (64, 64)
    """
    if name not in _RECIPES:
        raise ValueError(f"name must be one of {', '.join(TEXTURES)}, got {name!r}")
    recipe, rng = _RECIPES[name], np.random.default_rng([seed, TEXTURES.index(name)])
    down, across = np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size)
    octaves = np.log2(np.hypot(down, across) * recipe.wavelength + 1e-9)
    spectrum = np.exp(-0.5 * (octaves / recipe.bandwidth) ** 2)
    if recipe.directions:
        bearing = np.arctan2(-down, across) - np.radians(angle)
        spectrum *= sum(np.exp(-30 * np.sin(bearing - np.radians(one)) ** 2) for one in recipe.directions)
    field = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((size, size))) * spectrum, (size, size))
    field /= field.std()
    field = {
        "smooth": field,
        "flat": np.tanh(2 * field),
        "ridged": np.abs(field),
        "peaked": np.exp(field / 2),
    }[recipe.relief]
    field = (field - field.mean()) / field.std() + rng.normal(0, rng.uniform(0.08, 0.16), field.shape)
    pixels: NDArray[np.uint8] = (
        (rng.uniform(100, 150) + rng.uniform(18, 36) * field).clip(0, 255).astype(np.uint8)
    )
    return pixels


def textures(
    per_class: int, size: int = 128, *, turned: bool = False, seed: int = 0
) -> tuple[NDArray[np.uint8], NDArray[np.str_]]:
    """A stack of samples of every texture, upright or at random angles, and their names."""
    rng, names = np.random.default_rng(seed), np.repeat(TEXTURES, per_class)
    angles, seeds = rng.uniform(0, 360, len(names)) * turned, rng.integers(1 << 62, size=len(names))
    return np.stack(
        [texture(n, size, angle=a, seed=s) for n, a, s in zip(names, angles, seeds, strict=True)]
    ), names
