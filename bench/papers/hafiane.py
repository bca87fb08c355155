"""The measurements of Hafiane, Seetharaman, Palaniappan and Zavidovique (2008)."""

import fastlbp as fl

from .splits import Split

_MAPPINGS = {"": "raw", " ROT": "ri", " UNIF": "riu2"}
METHODS: dict[str, tuple[fl.Descriptor, str]] = {
    **{f"MBP{name}": (fl.Pyramid(fl.MBP(mapping)), "cross-scale") for name, mapping in _MAPPINGS.items()},
    **{f"LBP{name}": (fl.LBP(8, 1, mapping, sampling="square"), "l2") for name, mapping in _MAPPINGS.items()},
}
VARIANTS: dict[str, tuple[fl.Descriptor, str]] = {
    "MBP UNIF with eq. 5 as printed": (METHODS["MBP UNIF"][0], "cross-scale-min"),
    "LBP UNIF with MBP's pyramid": (fl.Pyramid(METHODS["LBP UNIF"][0]), "cross-scale"),
}


def scores(split: Split, descriptor: fl.Descriptor, metric: str) -> dict[str, float]:
    """For each class and as their "average", the per cent of the three nearest that have the right class."""
    test, train = (fl.extract(part.images, descriptor) for part in (split.test, split.train))
    neighbours = split.train.labels[fl.nearest(test, train, 3, metric, descriptor=descriptor)[1]]
    shares = fl.evaluation.per_class_rates(split.test.labels, neighbours)
    shares["average"] = fl.evaluation.share_of_nearest(split.test.labels, neighbours)
    return {name: 100 * share for name, share in shares.items()}
