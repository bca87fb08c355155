"""The README's chart."""

from matplotlib.figure import Figure

_SHOWN = {
    "`multiscale` histogram, uint8": "The default descriptor\n(scikit-image's three maps)",
    "`lbp-top`": "LBP-TOP of a video\n(scikit-image)",
    "riu2 map (8, 1)": "LBP map, 8 points\n(scikit-image)",
    "riu2 histogram (24, 3)": "LBP histogram, 24 points\n(scikit-image)",
    "LBPV histogram (24, 3)": "LBPV histogram\n(scikit-image)",
    "exhaustive": "Rotation-invariant search\n(scikit-learn)",
    "riu2 map (16, 2), float32": "LBP map of floats\n(scikit-image)",
    "MBP map": "Median binary patterns\n(OpenCV and NumPy)",
    "`fastlbp.skimage` uniform (24, 3)": "Bit-for-bit drop-in\n(scikit-image)",
    "chi²": "chi² matrix\n(scikit-learn)",
}


def draw(ratios: dict[str, float], path: str) -> None:
    bars = {
        label: next(ratio for work, ratio in ratios.items() if work.startswith(start))
        for start, label in _SHOWN.items()
    }
    labels = sorted(bars, key=bars.__getitem__)
    figure = Figure(figsize=(8, 4.6), layout="constrained")
    ax = figure.add_subplot()
    ax.bar_label(ax.barh(labels, [bars[label] for label in labels], color="#2a6fb0"), fmt="%.0f×", padding=3)
    ax.set(title="Times faster than the library in brackets, on one thread", xticks=[])
    ax.tick_params(left=False, labelsize=9)
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=100)
