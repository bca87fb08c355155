"""Checks of plain arguments. An error names the argument, what arrived and what would work."""

import numbers
from collections.abc import Collection, Iterable
from typing import Any, Literal, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastlbp._io.output.overwriting import refuse_overwriting

Choice = TypeVar("Choice", bound=str)
SMALLEST_RADIUS, LARGEST_RADIUS = 0.01, 256  # in pixels


def check_int(name: str, value: Any, low: int, high: int | None = None) -> int:
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, numbers.Integral)):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if int(value) < low or (high is not None and int(value) > high):
        limits = f"at least {low}" if high is None else f"from {low} to {high}"
        raise ValueError(f"{name} must be {limits}, got {value}")
    return int(value)


def check_real(name: str, value: Any, low: float, high: float) -> float:
    """An int if the value is whole, so that 2 and 2.0 make the same descriptor."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if value < low or not value <= high:
        raise ValueError(f"{name} must be from {low:g} to {high:g}, got {value}")
    return int(float(value)) if float(value).is_integer() else float(value)


def check_radius(value: Any) -> float | tuple[float, float]:
    """One number for a circle, or (rows, columns) for an ellipse. So 2 and (2, 2) make the same descriptor."""
    both = tuple(value) if isinstance(value, tuple | list | np.ndarray) and np.ndim(value) else (value, value)
    if len(both) != 2:
        raise ValueError(f"radius must be one number or two (rows, columns), got {value!r}")
    rows, columns = (check_real("radius", one, SMALLEST_RADIUS, LARGEST_RADIUS) for one in both)
    return rows if rows == columns else (rows, columns)


def check_choice(name: str, value: Any, choices: Collection[Choice]) -> Choice:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
    return cast(Choice, str(value))


def check_bool(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def check_pair(name: str, value: Any) -> tuple[int, int]:
    """Rows and columns, from one positive integer or two."""
    both = tuple(value) if isinstance(value, tuple | list | np.ndarray) else (value, value)
    if len(both) != 2:
        raise ValueError(f"{name} must be one integer or two (rows, columns), got {value!r}")
    return check_int(name, both[0], 1, 1 << 40), check_int(name, both[1], 1, 1 << 40)


def is_triple(value: Any) -> bool:
    return bool(np.shape(value) == (3,))


def check_triple(name: str, value: Any, whole: tuple[int, ...] | None = None) -> tuple[int, ...]:
    """Slices, rows and columns, from one positive integer or three. None stands for an axis of `whole`, if given."""
    three = tuple(value) if isinstance(value, tuple | list | np.ndarray) else (value,) * 3
    if len(three) != 3:
        raise ValueError(f"{name} must be one integer or three (t or z, y, x) for a volume, got {value!r}")
    return tuple(
        whole[axis] if whole and one is None else check_int(name, one, 1, 1 << 40)
        for axis, one in enumerate(three)
    )


def check_spacing(value: Any) -> tuple[float, float, float] | Literal["file"]:
    if isinstance(value, str) and value == "file":
        return "file"
    if not is_triple(value):
        raise ValueError(f'spacing must be three numbers (t or z, y, x) or "file", got {value!r}')
    depth, height, width = (check_real("spacing", one, 1e-12, 1e12) for one in value)
    return depth, height, width


def by(sizes: Iterable[object]) -> str:
    """Sizes as an error message gives them: 3 x 4."""
    return " x ".join(map(str, sizes))


def check_channel_axis(value: Any) -> int:
    """0, 1 or -1, so that 2 and -1 make the same descriptor."""
    axis = check_int("channel_axis", value, -3, 2) % 3
    return -1 if axis == 2 else axis


def check_threads(threads: Any) -> int | None:
    return None if threads is None else check_int("threads", threads, 1)


def check_out(out: Any, shape: tuple[int, ...], dtype: DTypeLike, *inputs: object) -> NDArray[Any]:
    """`out` if it fits and writing it would destroy none of the inputs, or a new array if it is None."""
    if out is None:
        return np.empty(shape, dtype)
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, got {type(out).__name__}")
    if out.shape != shape or out.dtype != dtype:
        raise ValueError(
            f"out must have shape {shape} and dtype {np.dtype(dtype)}, got {out.shape} and {out.dtype}"
        )
    if not out.flags.writeable:
        raise ValueError("out must be writable, got a read-only array")
    refuse_overwriting(out, *inputs)
    return out
