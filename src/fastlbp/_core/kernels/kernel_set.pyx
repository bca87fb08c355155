"""Every kernel, with its signature. The build compiles this module for each pixel type and instruction set."""
from libc.stdint cimport int64_t

from fastlbp._core.kernels cimport (
    byte_labels, compare, contrast, extended, grid, labels, levels, load, luma, mbp, median, nearby, packing, ring,
    rounded, sinks,
)
from fastlbp._core.kernels.definitions cimport (
    CELL, CODE_WORDS, LABEL8, LABEL16, LABEL32, LABEL64, LEVEL, PIXEL, REAL,
)
from fastlbp._core.kernels.vector cimport FROM_CENTRE

from fastlbp._core.kernels.signature import Signature

cdef int64_t[16] NUMBERED = range(16)  # a struct of parameters is read from this, as `Signature` explains

CELLS = PIXEL if FROM_CENTRE else CELL  # float64 pixels are sampled as they are
CODES = (LABEL32, CODE_WORDS)
LABELS = (LABEL8, LABEL16, LABEL32)

STAGES = {
    # Pixels, and images filtered from them
    "load_pixels": Signature(<size_t>&load.load_pixels, {}, PIXEL, (<load.Loading*>NUMBERED)[0]),
    "make_cells": Signature(<size_t>&load.make_cells, {"image": PIXEL}, CELL),
    "filter_median": Signature(
        <size_t>&median.filter_median, {"image": PIXEL}, PIXEL, (<median.Square*>NUMBERED)[0]),
    "spread_statistic": Signature(<size_t>&load.spread_statistic, {}, REAL),

    # Bilinear rings, and what reads their samples
    "sample_ring": Signature(
        <size_t>&ring.sample_ring, {"image": CELLS}, LABEL32, (<labels.CodeLength*>NUMBERED)[0]),
    "read_variance": Signature(
        <size_t>&contrast.read_variance, {"ring": CODES}, REAL, (<contrast.Variance*>NUMBERED)[0], reads_ring=True),
    "read_magnitude": Signature(<size_t>&contrast.read_magnitude, {"ring": CODES}, REAL, reads_ring=True),
    "read_distant": Signature(
        <size_t>&contrast.read_distant, {"ring": CODES, "threshold": REAL}, LABEL32,
        (<contrast.Distant*>NUMBERED)[0], reads_ring=True),
    "code_extended": Signature(<size_t>&extended.code_extended, {"image": CELLS, "inner": CELLS}, LABEL16),

    # Rings on the pixel grid, and the square of 3 x 3 pixels
    "code_grid8": Signature(<size_t>&grid.code_grid8, {"image": PIXEL}, LABEL8, (<grid.GridCode*>NUMBERED)[0]),
    "code_grid16": Signature(<size_t>&grid.code_grid16, {"image": PIXEL}, LABEL16, (<grid.GridCode*>NUMBERED)[0]),
    "code_grid32": Signature(<size_t>&grid.code_grid32, {"image": PIXEL}, LABEL32, (<grid.GridCode*>NUMBERED)[0]),
    "code_nearby": Signature(<size_t>&nearby.code_nearby, {"image": PIXEL}, LABEL8, (<nearby.Nearby*>NUMBERED)[0]),
    "code_median": Signature(<size_t>&mbp.code_median, {"image": PIXEL}, LABEL16, (<mbp.MedianCode*>NUMBERED)[0]),

    # Smoothed levels, and rings of eight on the pixel grid
    "to_level": Signature(<size_t>&levels.to_level, {"image": PIXEL}, LEVEL),
    "smooth": Signature(<size_t>&levels.smooth, {"level": LEVEL}, LEVEL, (<levels.Smoothing*>NUMBERED)[0]),
    "mean_magnitude": Signature(
        <size_t>&levels.mean_magnitude, {"level": LEVEL}, LEVEL, (<levels.GridRing*>NUMBERED)[0]),
    "code_sign_and_magnitude": Signature(
        <size_t>&levels.code_sign_and_magnitude, {"level": LEVEL, "threshold": LEVEL}, LABEL16,
        (<levels.GridRing*>NUMBERED)[0]),
    "code_neighbours_and_radial": Signature(
        <size_t>&levels.code_neighbours_and_radial, {"level": LEVEL, "inner": LEVEL}, LABEL16,
        (<levels.TwoGridRings*>NUMBERED)[0]),
    "compare_levels": Signature(<size_t>&levels.compare_levels, {"level": LEVEL, "other": LEVEL}, LABEL8),

    # scikit-image's sampler
    "code_rounded": Signature(
        <size_t>&rounded.code_rounded, {"image": PIXEL}, LABEL32, (<labels.CodeLength*>NUMBERED)[0]),
    "variance_rounded": Signature(
        <size_t>&rounded.variance_rounded, {"image": PIXEL}, REAL, (<labels.CodeLength*>NUMBERED)[0]),
    "rotate_to_least": Signature(
        <size_t>&rounded.rotate_to_least, {"codes": CODES}, LABEL64, (<labels.CodeLength*>NUMBERED)[0]),

    # From codes and other planes to labels
    "label_riu2": Signature(<size_t>&labels.label_riu2, {"codes": CODES}, LABEL32, (<labels.CodeLength*>NUMBERED)[0]),
    "label_u2": Signature(<size_t>&labels.label_u2, {"codes": CODES}, LABEL32, (<labels.CodeLength*>NUMBERED)[0]),
    "label_byte_riu2": Signature(<size_t>&byte_labels.label_byte_riu2, {"codes": LABEL8}, LABEL8),
    "label_byte_u2": Signature(<size_t>&byte_labels.label_byte_u2, {"codes": LABEL8}, LABEL8),
    "label_median_uniform": Signature(<size_t>&byte_labels.label_median_uniform, {"codes": LABEL16}, LABEL8),
    "label_code_pair": Signature(<size_t>&byte_labels.label_code_pair, {"codes": LABEL16, "bit": LABEL8}, LABEL8),
    "look_up": Signature(<size_t>&labels.look_up, {"keys": LABELS}, LABEL32, (<labels.LookUp*>NUMBERED)[0]),
    "widen_labels": Signature(<size_t>&labels.widen_labels, {"labels": (LABEL8, LABEL16, PIXEL)}, LABEL32),
    "join_labels": Signature(
        <size_t>&labels.join_labels, {"first": LABEL32, "second": LABEL32}, LABEL32, (<labels.Joining*>NUMBERED)[0]),
    "join_words": Signature(<size_t>&labels.join_words, {"codes": CODE_WORDS}, LABEL64),
    "multiply": Signature(<size_t>&labels.multiply, {"values": REAL, "factors": REAL}, REAL),
    "grade": Signature(<size_t>&labels.grade, {"values": REAL}, LABEL32, (<labels.Grading*>NUMBERED)[0]),
    "reach_threshold": Signature(<size_t>&labels.reach_threshold, {"image": PIXEL, "threshold": REAL}, LABEL8),

    # Sinks
    "count_labels": Signature(<size_t>&sinks.count_labels, {"labels": LABELS}, None, (<sinks.Counting*>NUMBERED)[0]),
    "count_weighted": Signature(
        <size_t>&sinks.count_weighted, {"labels": LABEL32, "weights": REAL}, None, (<sinks.Counting*>NUMBERED)[0]),
    "sum_moments": Signature(<size_t>&sinks.sum_moments, {"image": PIXEL}),
    "sum_values": Signature(<size_t>&sinks.sum_values, {"values": REAL}),
    "store_map": Signature(
        <size_t>&sinks.store_map, {"values": (*LABELS, LABEL64, REAL)}, None, (<sinks.Storing*>NUMBERED)[0]),
}

LUMA = <size_t>&luma.weigh_colours

SEARCH = {
    "pack": <size_t>&packing.pack,
    "compare": <size_t>&compare.compare,
}
