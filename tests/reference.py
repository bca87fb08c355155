"""The definitions, written plainly and in extended precision. Nothing here is shared with the library."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

WIDE = np.longdouble
TIE = 4000 * np.finfo(WIDE).eps  # relative to the largest pixel


def offsets(points, radius, sampling="bilinear"):
    if sampling == "square":
        r = int(radius)
        side = [(-i, r) for i in range(r)] + [(-r, r - i) for i in range(r)]
        turns = [side]
        for _ in range(3):
            turns.append([(-column, row) for row, column in turns[-1]])
        return np.array([offset for turn in turns for offset in turn], WIDE)
    angles = 8 * np.arctan(WIDE(1)) * np.arange(points) / points
    exact = np.asarray(radius, WIDE) * np.column_stack([-np.sin(angles), np.cos(angles)])
    exact = np.where(abs(exact - np.rint(2 * exact) / 2) < 1e-10, np.rint(2 * exact) / 2, exact)
    return np.sign(exact) * np.floor(abs(exact) + 0.5) if sampling == "nearest" else exact


def samples(image, points, radius, sampling="bilinear", border="valid", margin=None):
    """The ring's samples, as (points, H, W), and the centres."""
    above, beside = np.broadcast_to(np.ceil(radius if margin is None else margin).astype(int), 2)
    image = np.asarray(image).astype(WIDE)
    if border != "valid":
        image = np.pad(image, [(above, above), (beside, beside)], border)
    height, width = image.shape[0] - 2 * above, image.shape[1] - 2 * beside
    image = np.pad(image, (0, 1))

    def shifted(row, column):
        return image[above + row : above + row + height, beside + column : beside + column + width]

    ring = []
    for row, column in offsets(points, radius, sampling):
        top, left = math.floor(row), math.floor(column)
        down, right = row - top, column - left
        upper = (1 - right) * shifted(top, left) + right * shifted(top, left + 1)
        lower = (1 - right) * shifted(top + 1, left) + right * shifted(top + 1, left + 1)
        ring.append((1 - down) * upper + down * lower)
    return np.array(ring), shifted(0, 0)


def at_least(a, b):
    return a - b >= -TIE * max(np.abs(a).max(), np.abs(b).max())


def label(bits, mapping):
    points, ones = len(bits), bits.sum(axis=0)
    starts = bits & ~np.roll(bits, 1, axis=0)
    uniform = starts.sum(axis=0) <= 1
    if mapping == "riu2":
        return np.where(uniform, ones, points + 1)
    if mapping == "u2":
        runs = points * (points - 1)
        cases = [~uniform, ones == 0, ones == points]
        return np.select(cases, [runs + 2, runs, runs + 1], (ones - 1) * points + starts.argmax(axis=0))
    codes = sum(bit.astype(np.uint64) << np.uint64(p) for p, bit in enumerate(bits))
    if mapping == "raw":
        return codes
    texts = [format(code, f"0{points}b") for code in range(2**points)]
    least = [min(text[i:] + text[:i] for i in range(points)) for text in texts]
    return np.unique(least, return_inverse=True)[1][codes]


def lbp(image, points=8, radius=1, mapping="raw", **how):
    return label(at_least(*samples(image, points, radius, **how)), mapping)


def var(image, points=8, radius=1, **how):
    return samples(image, points, radius, **how)[0].var(axis=0).astype(float)


def mbp(image, mapping="raw", border="valid"):
    squares = sliding_window_view(image if border == "valid" else np.pad(image, 1, border), (3, 3))
    median = np.sort(squares.reshape(*squares.shape[:2], 9))[..., 4]
    ring = np.array([squares[..., 1 + int(r), 1 + int(c)] >= median for r, c in offsets(8, 1, "square")])
    centre = (squares[..., 1, 1] >= median).astype(int)
    inner = label(ring, mapping).astype(int)
    if mapping == "riu2":
        return np.where(inner == 9, 16, 8 * centre + inner - 1)
    return inner + centre * {"raw": 256, "ri": 36}[mapping]


def inside(mask, margin):
    above, beside = np.broadcast_to(np.ceil(margin).astype(int), 2)
    return mask[above : mask.shape[0] - above, beside : mask.shape[1] - beside]


def shares(labels, counted, bins, weights=None):
    weights = None if weights is None else weights[counted]
    return np.bincount(labels[counted].astype(int), weights, bins)[:bins] / counted.sum()


def lbpv(image, mask, points, radius):
    counted, contrast = inside(mask, radius), var(image, points, radius) / image[mask].var(ddof=1)
    return shares(lbp(image, points, radius, "u2"), counted, points * (points - 1) + 3, contrast)


def clbp(image, mask, points, radius):
    (ring, centre), counted = samples(image, points, radius), inside(mask, radius)
    distance = abs(ring - centre)
    sign, magnitude = (
        label(bits, "riu2") for bits in (at_least(ring, centre), distance >= distance[:, counted].mean())
    )
    joint = (sign * (points + 2) + magnitude) * 2 + (centre >= image[mask].mean())
    return shares(joint, counted, 2 * (points + 2) ** 2)


def ltp(image, mask, points, radius):
    (ring, centre), counted = samples(image, points, radius), inside(mask, radius)
    threshold = 5 * image[mask].std(ddof=1) / 20
    sides = ring - centre >= threshold, ring - centre <= -threshold
    return np.concatenate([shares(label(bits, "riu2"), counted, points + 2) for bits in sides])


def lbphf(image, mask, points, radius):
    u2 = shares(lbp(image, points, radius, "u2"), inside(mask, radius), points * (points - 1) + 3)
    return np.append(abs(np.fft.fft(u2[:-3].reshape(-1, points)))[:, : points // 2 + 1], u2[-3:])


def mrelbp(image, mask):
    def median(size):
        return np.median(sliding_window_view(np.pad(image, size // 2, "edge"), (size, size)), axis=(2, 3))

    histograms = []
    for radius in (2, 4, 6, 8):
        counted, centre = inside(mask, radius), inside(median(3), radius)
        outer = samples(median(radius + 1), 8, radius)[0]
        inner = centre if radius == 2 else samples(median(radius - 1), 8, radius - 2, margin=radius)[0]
        neighbour, radial = (label(at_least(outer, level), "riu2") for level in (outer.mean(axis=0), inner))
        histograms.append(
            shares((neighbour * 10 + radial) * 2 + (centre >= centre[counted].mean()), counted, 200)
        )
    return np.concatenate(histograms)


def chi2(a, b):
    both = a + b > 0
    return ((a - b)[both] ** 2 / (a + b)[both]).sum()


PLAIN = {
    "chi2": chi2,
    "l1": lambda a, b: abs(a - b).sum(),
    "l2": lambda a, b: np.sqrt(((a - b) ** 2).sum()),
    "intersection": lambda a, b: a.sum() - np.minimum(a, b).sum(),
    "loglikelihood": lambda a, b: -(a * np.log(np.maximum(b, 1e-10))).sum(),
}


def orientations(matrix):
    order = np.argsort(-matrix.sum(axis=0), kind="stable")
    opposite = 2 * abs(order[0] - order[1]) == len(order) > 2
    return order[0], order[2 if opposite else 1]


def rolled(a, b, metric, rows, points):
    (first, rest_a), (second, rest_b) = (
        (v[: rows * points].reshape(rows, points), v[rows * points :]) for v in (a, b)
    )
    if metric == "exhaustive":
        pairs = [(0, j) for j in range(points)]
    else:
        count = int(metric[-1])
        pairs = [(i, j) for i in orientations(first)[:count] for j in orientations(second)[:count]]
    return chi2(rest_a, rest_b) + min(chi2(np.roll(first, -i, 1), np.roll(second, -j, 1)) for i, j in pairs)


def cross_scale(a, b, metric, levels):
    table = np.array([[PLAIN["l2"](x, y) for y in np.split(b, levels)] for x in np.split(a, levels)])
    return table.min(axis=1).mean() if metric == "cross-scale" else table.min()


def matrix(distance, queries, gallery, *arguments):
    return np.array(
        [[distance(a, b, *arguments) for b in gallery.astype(float)] for a in queries.astype(float)]
    )


def multiscale_bins(image):
    """The bin of each pixel in each of the nine histograms of MultiScaleLBP, as (9, H, W)."""
    image = np.asarray(image)
    in_integers = image.dtype.itemsize == 1
    padded = np.pad(image.astype(np.int64) * 16 if in_integers else image.astype(WIDE), 16, "symmetric")

    def shifted(plane, row, column):  # what wraps around never reaches the image itself
        return np.roll(plane, (-row, -column), axis=(0, 1))

    def divided(total, divisor):
        return (total + divisor // 2) // divisor if in_integers else total / divisor

    def smooth(plane, distance):
        taps = [(-distance, 1), (0, 2), (distance, 1)]
        return divided(sum(u * v * shifted(plane, row, column) for row, u in taps for column, v in taps), 16)

    def ring(plane, a):
        b = {0: 0, 1: 1, 3: 2, 4: 3, 7: 5, 10: 7}[a]
        steps = [(0, a), (-b, b), (-a, 0), (-b, -b), (0, -a), (b, -b), (a, 0), (b, b)]
        return np.array([shifted(plane, *step) for step in steps])

    def bins(a, b, level):
        return (20 * label(a, "riu2") + 2 * label(b, "riu2") + (levels[level] >= levels[4]))[16:-16, 16:-16]

    levels, found = [padded], []
    for distance in (1, 2, 3, 7):
        levels.append(smooth(levels[-1], distance))
    for level, size in [(0, 1), (0, 3), (1, 3)]:
        differences = ring(levels[level], size) - levels[level]
        usual = smooth(divided(abs(differences).sum(axis=0), 8), 4)
        found.append(bins(differences >= 0, abs(differences) >= usual, level))
    for level, size, inner_level, inner_size in [
        (0, 1, 1, 0), (0, 3, 0, 1), (1, 3, 1, 1), (2, 4, 1, 3), (2, 7, 1, 3), (3, 10, 2, 7),
    ]:  # fmt: skip
        outer = ring(levels[level], size)
        found.append(
            bins(8 * outer >= outer.sum(axis=0), outer >= ring(levels[inner_level], inner_size), level)
        )
    return np.array(found)


def multiscale(image, mask=None):
    """The counts of MultiScaleLBP."""
    counted = np.ones(np.shape(image), bool) if mask is None else mask
    return np.concatenate([np.bincount(bins[counted], minlength=200) for bins in multiscale_bins(image)])
