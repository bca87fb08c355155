"""What every descriptor is: an immutable value that fixes the layout of a feature vector."""

from __future__ import annotations

import dataclasses
import numbers
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple, Self

from numpy.typing import NDArray

from fastlbp._core.platform.process import remembered
from fastlbp._core.run.passes import RunContext
from fastlbp._core.run.stacks import Floats, ImageStack
from fastlbp._validation.aliases import Spacing
from fastlbp._validation.needs import Needs

LARGEST_SIZE = 1 << 25
PLAIN_METRICS = ("chi2", "l1", "l2", "intersection", "loglikelihood")
ROLLED_METRICS = ("exhaustive", "pd1", "pd2")
SCALE_METRICS = ("cross-scale", "cross-scale-min")

KINDS: dict[str, type[Descriptor]] = {}


class Term(NamedTuple):
    """One summand of a distance, over `rows * columns` features. Terms follow each other as their features do."""

    metric: str
    rows: int
    columns: int
    weight: float = 1


@dataclasses.dataclass(frozen=True)
class Descriptor(ABC):
    """The base of all descriptors. ``a + 0.5 * b`` puts two side by side and weighs the second's distance."""

    kind: ClassVar[str]  # its name in text and in files
    __array_ufunc__ = None  # so that a NumPy number times a descriptor reaches __rmul__

    def __init_subclass__(cls, kind: str = "") -> None:
        if kind:
            cls.kind = kind
            KINDS[kind] = cls

    @property
    @abstractmethod
    def size(self) -> int:
        """The length of a feature vector."""

    @abstractmethod
    def feature_names(self) -> list[str]:
        """A name for each feature. No two are alike."""

    @remembered
    def needs(self) -> Needs:
        """What it asks of an image."""
        return self._needs()

    @abstractmethod
    def _needs(self) -> Needs: ...

    @abstractmethod
    def measure(
        self, stacks: list[ImageStack], context: RunContext, out: NDArray[Any], normalize: bool
    ) -> Floats:
        """Write a row of `out` for each ROI, and return how many pixels each counted."""

    @property
    def leaves(self) -> tuple[Descriptor, ...]:
        """The descriptors inside it that are neither sums nor wrappers. For any other, that is itself."""
        return (self,)

    @property
    def nesting(self) -> int:
        """The most wrappers around any of its leaves."""
        return 0

    @property
    def footprint(self) -> int:
        """About how many numbers `measure` holds for each ROI."""
        return self.size

    @property
    def learns(self) -> bool:
        """Whether it has cut points or kept rows, which come from training images."""
        return False

    @property
    def is_fitted(self) -> bool:
        """False if it learns, and has not been through `fit_descriptor`."""
        return True

    def require_fitted(self) -> None:
        if not self.is_fitted:
            raise ValueError(
                f"{self} is not fitted: it learns from training images, so use fastlbp.fit_descriptor(d, images)"
            )

    def training_statistics(self, stacks: list[ImageStack], context: RunContext) -> list[Floats]:
        """Evidence for `fitted`. That of several batches of images is their sum."""
        return []

    def fitted(self, evidence: Iterator[Floats]) -> Self:
        """A copy that has learnt from the evidence, of which it takes as much as its training_statistics gave."""
        return self

    def in_voxels(self, spacing: Spacing) -> Descriptor:
        """A copy for one plane of a volume, whose slices, rows and columns lie this far apart."""
        if len(set(spacing)) > 1:
            raise ValueError(
                f"{self} has no radius to stretch, so it needs even spacing, got {as_text(spacing)}; "
                "resample the volume, or give spacing=(1, 1, 1) to work in voxels"
            )
        return self

    def terms(self, metric: str) -> list[Term]:
        """How its features are compared under a metric."""
        return [
            Term(
                metric if metric in PLAIN_METRICS else "l2" if metric in SCALE_METRICS else "chi2",
                1,
                self.size,
            )
        ]

    def to_dict(self) -> dict[str, Any]:
        """Everything about it, what it has learnt included, as JSON can hold it. `parse_descriptor` reads it."""

        def plain(value: Any) -> Any:
            if isinstance(value, tuple):
                return [plain(item) for item in value]
            return value.to_dict() if isinstance(value, Descriptor) else value

        return {"kind": self.kind} | {f.name: plain(getattr(self, f.name)) for f in dataclasses.fields(self)}

    def __str__(self) -> str:
        """The text that `parse_descriptor` turns into this descriptor, unfitted."""
        words = []
        for field in sorted(dataclasses.fields(self), key=lambda field: bool(field.kw_only)):
            value = getattr(self, field.name)
            if not field.kw_only:
                words.append(as_text(value))
            elif field.repr and value != field.default:
                words.append(f"{field.name}={as_text(value)}")
        return f"{self.kind}:{','.join(words)}".rstrip(":")

    def __add__(self, other: Descriptor) -> Descriptor:
        if not isinstance(other, Descriptor):
            return NotImplemented
        return _sum((self, other), (1, 1))

    def __radd__(self, other: int) -> Descriptor:
        """So that the built-in `sum` works."""
        return self if other == 0 else NotImplemented

    def __mul__(self, factor: float) -> Descriptor:
        if not isinstance(factor, numbers.Real):
            return NotImplemented
        return _sum((self,), (factor,))

    __rmul__ = __mul__

    def __reduce__(self) -> tuple[Any, ...]:
        return from_dict, (self.to_dict(),)

    def _set(self, **checked: Any) -> None:
        """Replace arguments by their checked forms, while the value is being made."""
        self.__dict__.update(checked)

    def _check_size(self) -> None:
        if self.size > LARGEST_SIZE:
            raise ValueError(f"{self} would have {self.size:,} features, above the limit of {LARGEST_SIZE:,}")


def as_text(value: object) -> str:
    """An argument as `parse_descriptor` reads it."""
    return "x".join(map(as_text, value)) if isinstance(value, tuple) else str(value).lower()


def _sum(parts: tuple[Descriptor, ...], weights: tuple[float, ...]) -> Descriptor:
    return from_dict({"kind": "sum", "parts": parts, "weights": weights})


def from_dict(fields: dict[str, Any]) -> Descriptor:
    def value_of(plain: Any) -> Any:
        if isinstance(plain, list):
            return tuple(value_of(item) for item in plain)
        return from_dict(plain) if isinstance(plain, dict) else plain

    if fields.get("kind") not in KINDS:
        raise ValueError(f"a descriptor's kind must be one of {', '.join(KINDS)}, got {fields.get('kind')!r}")
    return KINDS[fields["kind"]](
        **{name: value_of(value) for name, value in fields.items() if name != "kind"}
    )
