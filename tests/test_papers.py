"""The papers' experiments on the real images.

Rates are held to those of an independent float64 implementation with exact ties, because the published ones
carry their authors' rounding at ties. The Fisher criterion and the mean VAR are held to the paper's own.
"""

import numpy as np
import pytest

import fastlbp as fl
from bench.papers import guo, hafiane, published, splits

MATCHINGS = ("riu2", "exhaustive", "PD1", "PD2", "PD2 RN")
REFERENCE = {
    ("LBP", (8, 1)): (65.93, 65.35, 63.82, 65.23, 67.71),
    ("LBPV", (8, 1)): (76.67, 72.34, 65.12, 72.15, 80.76),
    ("LBP", (16, 2)): (82.38, 86.04, 80.35, 86.16, 81.90),
    ("LBPV", (16, 2)): (87.20, 90.14, 86.30, 89.49, 85.32),
    ("LBP", (24, 3)): (84.91, 93.59, 79.07, 92.06, 91.99),
    ("LBPV", (24, 3)): (91.27, 95.37, 88.61, 94.26, 95.12),
}
TL84_COLUMNS = slice(1, None, 3)


@pytest.fixture(scope="module")
def tl84(data):
    return splits.outex(data, "tl84")


@pytest.fixture(scope="module")
def brodatz(data):
    return splits.brodatz(data)


def at_each_ring(measure, split, row):
    return [measure(split, row, ring) for ring in guo.RINGS]


@pytest.mark.parametrize(("family", "ring"), REFERENCE, ids=str)
def test_every_matching_on_outex(tl84, family, ring):
    rates = [guo.method_rate(tl84, f"{family} {matching}", ring) for matching in MATCHINGS]
    assert rates == pytest.approx(REFERENCE[family, ring], abs=0.1)


@pytest.mark.parametrize(
    ("method", "rates"), [("VAR", (64.05, 66.48, 60.97)), ("LBP/VAR", (79.38, 85.72, 87.11))]
)
def test_quantised_variance_on_outex(tl84, method, rates):
    assert at_each_ring(guo.method_rate, tl84, method) == pytest.approx(rates, abs=0.7)


@pytest.mark.parametrize("method", published.GUO_2)
def test_fisher_criterion(tl84, method):
    assert at_each_ring(guo.fisher, tl84, method) == pytest.approx(
        published.GUO_2[method][TL84_COLUMNS], abs=0.02
    )


@pytest.mark.parametrize("name", published.GUO_4)
def test_mean_variance(tl84, name):
    assert at_each_ring(guo.mean_variance, tl84, name) == pytest.approx(
        published.GUO_4[name][TL84_COLUMNS], rel=0.005
    )


@pytest.mark.parametrize(
    ("descriptor", "rate", "within"),
    [
        ("clbp:8,1", 90.35, 0.3),
        ("clbp:16,2", 93.61, 0.3),
        ("clbp:24,3", 95.35, 0.3),
        ("ltp:24,3", 93.40, 1),
        ("mrelbp", 99.44, 0.3),
    ],
)
def test_later_descriptors(tl84, descriptor, rate, within):
    assert guo.rate(tl84, descriptor) == pytest.approx(rate, abs=within)


def test_the_best_published_descriptors_together(tl84):
    assert fl.TextureClassifier("mrelbp-clbp").fit(*tl84.train).score(*tl84.test) >= 0.996


def test_brodatz_averages(brodatz):
    averages = [hafiane.scores(brodatz, *method)["average"] for method in hafiane.METHODS.values()]
    assert averages == pytest.approx([25.0, 88.8, 95.4, 23.3, 85.1, 86.0], abs=0.3)


@pytest.fixture(scope="module")
def tc10(data):
    return splits.outex(data, "TC10")


@pytest.mark.parametrize(
    "row", [row for row in published.GUO_1 | published.GUO_5 | published.GUO_6 if row != "VAR"]
)
def test_guos_rates_on_tc10_are_within_a_point_of_the_papers(tc10, row):
    papers = (published.GUO_1 | published.GUO_5 | published.GUO_6)[row][::3]
    assert at_each_ring(guo.method_rate, tc10, row) == pytest.approx(papers, abs=1)


def test_hafianes_averages_on_tc10(tc10):
    averages = [hafiane.scores(tc10, *method)["average"] for method in hafiane.METHODS.values()]
    assert averages == pytest.approx(published.HAFIANE_3["average"], abs=1.5)


def test_hafianes_figure_2():
    upright = np.array([[103, 97, 81], [113, 63, 72], [57, 61, 47]], np.uint8)
    turned = np.rot90(upright)
    assert (fl.mbp(upright).item(), fl.mbp(turned).item()) == (0b000011111, 0b001111100)
    assert fl.mbp(upright, "ri").item() == fl.mbp(turned, "ri").item()
